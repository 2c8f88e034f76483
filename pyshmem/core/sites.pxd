cpdef enter(str call)
cpdef str current_call()
cpdef tuple caller()
cpdef tuple python_line()
