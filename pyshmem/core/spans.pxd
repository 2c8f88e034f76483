from pyshmem.core.structs cimport Cursor, Extent, Field, Size, Span

cdef void flat(Span* span, char* data, Size itemsize, Size count) noexcept nogil
cdef void shaped(Span* span, char* data, Size itemsize, int ndim, Size* shape, Size* strides) noexcept nogil
cdef void merge_axes(Span* alike, int count) noexcept nogil
cdef void sort_axes(Span* span, Span* leader) noexcept nogil
cdef void keep_to_fields(Span* span, Field* fields) noexcept nogil
cdef void reshape(Span* span, int ndim, Size* shape, Size* strides) noexcept nogil
cdef void one_field(Span* part, Span* whole, Field* field) noexcept nogil
cdef bint touches(Span* span, char* low, char* high) noexcept nogil
cdef Extent extent(Span* span) noexcept nogil
cdef bint extents_meet(Span* first, Size shift, Span* second) noexcept nogil
cdef void into_memory_order(Span* target, Span* source) noexcept nogil
cdef char* item(Span* span, Size index) noexcept nogil
cdef void offsets_of(Span* span, Size* indices, Size count, char* base, Size* offsets) noexcept nogil
cdef void seek(Cursor* cursor, Span* span, char* data, Size index) noexcept nogil
cdef void advance(Cursor* cursor, Span* span, Size items) noexcept nogil
cdef void copy_bytes(char* target, char* source, Size nbytes) noexcept nogil
cdef void copy_run(char* target, Size target_step, char* source, Size source_step, Size itemsize, Size count) noexcept nogil
cdef bint copy_alike(Span* target, char* target_data, Span* source, char* source_data, Size count) noexcept nogil
cdef void copy(Span* target, char* target_data, Size target_first, Span* source, char* source_data, Size source_first, Size count) noexcept nogil
cdef void gather(char* packed, Span* source, char* source_data, Size first, Size count) noexcept nogil
cdef void scatter(Span* target, char* target_data, Size first, char* packed, Size count) noexcept nogil
