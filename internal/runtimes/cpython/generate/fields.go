package main

// A field is one number of a layout.
type field struct {
	name string
	// since has its C expression from each minor version on. "0" ends its life.
	since since
}

type since map[int]string

// In the expressions, AT is offsetof, and TOLD is the place in the
// interpreter's own table at which it gives the number.
var fields = []field{
	{"runtimeFinalizing", since{8: "AT(_PyRuntimeState, finalizing)", 9: "AT(_PyRuntimeState, _finalizing)", 13: "TOLD(runtime_state.finalizing)"}},
	{"runtimeInterpreters", since{8: "AT(_PyRuntimeState, interpreters.head)", 13: "TOLD(runtime_state.interpreters_head)"}},
	{"runtimeGIL", since{8: "AT(_PyRuntimeState, ceval.gil)", 12: "0"}},

	{"interpNext", since{8: "AT(PyInterpreterState, next)", 13: "TOLD(interpreter_state.next)"}},
	{"interpThreads", since{8: "AT(PyInterpreterState, tstate_head)", 11: "AT(PyInterpreterState, threads.head)", 13: "TOLD(interpreter_state.threads_head)"}},
	{"interpModules", since{8: "AT(PyInterpreterState, modules)", 12: "AT(PyInterpreterState, imports.modules)", 13: "TOLD(interpreter_state.imports_modules)"}},
	{"interpGIL", since{12: "AT(PyInterpreterState, ceval.gil)", 13: "TOLD(interpreter_state.ceval_gil)"}},

	{"gilStart", since{13: "TOLD(interpreter_state.gil_runtime_state)"}},
	{"gilLocked", since{8: "AT(GIL, locked)", 13: "TOLD(interpreter_state.gil_runtime_state_locked)"}},
	{"gilHolder", since{8: "AT(GIL, last_holder)", 13: "TOLD(interpreter_state.gil_runtime_state_holder)"}},
	{"gilSwitches", since{8: "AT(GIL, switch_number)"}},
	{"gilCondition", since{8: "AT(GIL, cond)"}},
	{"gilMutex", since{8: "AT(GIL, mutex)"}},
	{"gilSize", since{8: "sizeof(GIL)"}},

	{"threadPrevious", since{8: "AT(PyThreadState, prev)", 13: "TOLD(thread_state.prev)"}},
	{"threadNext", since{8: "AT(PyThreadState, next)", 13: "TOLD(thread_state.next)"}},
	{"threadInterp", since{8: "AT(PyThreadState, interp)", 13: "TOLD(thread_state.interp)"}},
	{"threadFrame", since{8: "AT(PyThreadState, frame)", 11: "AT(PyThreadState, cframe)", 13: "TOLD(thread_state.current_frame)"}},
	{"threadIdent", since{8: "AT(PyThreadState, thread_id)", 13: "TOLD(thread_state.thread_id)"}},
	{"threadNativeID", since{11: "AT(PyThreadState, native_thread_id)", 13: "TOLD(thread_state.native_thread_id)"}},

	{"cframeFrame", since{11: "AT(_PyCFrame, current_frame)", 13: "0"}},
	{"cframePrevious", since{11: "AT(_PyCFrame, previous)", 13: "0"}},

	{"framePrevious", since{8: "AT(FRAME, f_back)", 11: "AT(FRAME, previous)", 13: "TOLD(interpreter_frame.previous)"}},
	{"frameCode", since{8: "AT(FRAME, f_code)", 13: "TOLD(interpreter_frame.executable)"}},
	{"frameInstruction", since{8: "AT(FRAME, f_lasti)", 11: "AT(FRAME, prev_instr)", 13: "TOLD(interpreter_frame.instr_ptr)"}},
	{"frameOwner", since{11: "AT(FRAME, owner)", 13: "TOLD(interpreter_frame.owner)"}},
	{"frameIsEntry", since{11: "AT(FRAME, is_entry)", 12: "0"}},
	{"frameLocals", since{8: "AT(FRAME, f_localsplus)", 11: "AT(FRAME, localsplus)", 13: "TOLD(interpreter_frame.localsplus)"}},
	{"frameGlobals", since{8: "AT(FRAME, f_globals)"}},
	{"frameTop", since{8: "AT(FRAME, f_stacktop)", 10: "AT(FRAME, f_stackdepth)", 11: "AT(FRAME, stacktop)", 14: "TOLD(interpreter_frame.stackpointer)"}},
	{"frameCopy", since{14: "TOLD(interpreter_frame.tlbc_index)"}},
	{"frameValues", since{8: "AT(FRAME, f_valuestack)", 11: "0"}},
	{"frameGenerator", since{8: "AT(FRAME, f_gen)", 11: "0"}},
	{"frameRunning", since{8: "AT(FRAME, f_executing)", 10: "AT(FRAME, f_state)", 11: "0"}},
	{"frameBlockCount", since{8: "AT(FRAME, f_iblock)", 11: "0"}},
	{"frameBlockLevel", since{8: "AT(FRAME, f_blockstack[0].b_level)", 11: "0"}},
	{"frameBlockSize", since{8: "sizeof(PyTryBlock)", 11: "0"}},
	{"frameSize", since{8: "sizeof(FRAME)", 11: "0"}},
	{"ownerGenerator", since{11: "FRAME_OWNED_BY_GENERATOR"}},
	{"ownerEvaluator", since{12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"}},

	{"codeSize", since{8: "sizeof(PyCodeObject)", 11: "AT(PyCodeObject, co_code_adaptive)", 13: "TOLD(code_object.co_code_adaptive)"}},
	{"codeFile", since{8: "AT(PyCodeObject, co_filename)", 13: "TOLD(code_object.filename)"}},
	{"codeName", since{8: "AT(PyCodeObject, co_name)", 11: "AT(PyCodeObject, co_qualname)", 13: "TOLD(code_object.qualname)"}},
	{"codeLines", since{8: "AT(PyCodeObject, co_lnotab)", 10: "AT(PyCodeObject, co_linetable)", 13: "TOLD(code_object.linetable)"}},
	{"codeFirstLine", since{8: "AT(PyCodeObject, co_firstlineno)", 13: "TOLD(code_object.firstlineno)"}},
	{"codeCopies", since{14: "TOLD(code_object.co_tlbc)"}},
	{"codeFirstTraceable", since{11: "AT(PyCodeObject, _co_firsttraceable)"}},
	{"codeHandlers", since{11: "AT(PyCodeObject, co_exceptiontable)"}},
	{"codeNames", since{8: "AT(PyCodeObject, co_names)"}},
	{"codeLocalCount", since{11: "AT(PyCodeObject, co_nlocalsplus)"}},
	{"codeStackSize", since{8: "AT(PyCodeObject, co_stacksize)"}},

	{"generatorFrame", since{8: "AT(PyGenObject, gi_frame)", 11: "AT(PyGenObject, gi_iframe)", 14: "TOLD(gen_object.gi_iframe)"}},
	{"generatorState", since{11: "AT(PyGenObject, gi_frame_state)", 14: "TOLD(gen_object.gi_frame_state)"}},
	{"generatorName", since{8: "AT(PyGenObject, gi_qualname)", 11: "0"}},
	{"stateCreated", since{10: "FRAME_CREATED"}},
	{"stateExecuting", since{10: "FRAME_EXECUTING"}},

	{"objectSize", since{8: "sizeof(PyObject)", 13: "TOLD(pyobject.size)"}},
	{"objectType", since{8: "AT(PyObject, ob_type)", 13: "TOLD(pyobject.ob_type)"}},
	{"objectLength", since{8: "AT(PyVarObject, ob_size)", 13: "TOLD(tuple_object.ob_size)"}},
	{"objectManagedDict", since{11: "-3 * (int)sizeof(void *)", 13: "MANAGED_DICT_OFFSET"}},

	{"typeName", since{8: "AT(PyTypeObject, tp_name)", 13: "TOLD(type_object.tp_name)"}},
	{"typeFlags", since{8: "AT(PyTypeObject, tp_flags)", 13: "TOLD(type_object.tp_flags)"}},
	{"typeBasicSize", since{8: "AT(PyTypeObject, tp_basicsize)", 15: "TOLD(type_object.tp_basicsize)"}},
	{"typeItemSize", since{8: "AT(PyTypeObject, tp_itemsize)"}},
	{"typeDictOffset", since{8: "AT(PyTypeObject, tp_dictoffset)", 15: "TOLD(type_object.tp_dictoffset)"}},
	{"typeDict", since{8: "AT(PyTypeObject, tp_dict)"}},
	{"typeBases", since{8: "AT(PyTypeObject, tp_mro)"}},
	{"typeSharedKeys", since{8: "AT(PyHeapTypeObject, ht_cached_keys)", 15: "TOLD(heap_type_object.ht_cached_keys)"}},
	{"slotDefinition", since{8: "AT(PyMemberDescrObject, d_member)"}},
	{"slotOffset", since{8: "AT(PyMemberDef, offset)"}},

	{"tupleItems", since{8: "AT(PyTupleObject, ob_item)", 13: "TOLD(tuple_object.ob_item)"}},
	{"listItems", since{8: "AT(PyListObject, ob_item)", 13: "TOLD(list_object.ob_item)"}},
	{"bytesData", since{8: "AT(PyBytesObject, ob_sval)", 13: "TOLD(bytes_object.ob_sval)"}},
	{"intTag", since{8: "AT(PyVarObject, ob_size)", 12: "AT(PyLongObject, long_value.lv_tag)", 13: "TOLD(long_object.lv_tag)"}},
	{"intDigits", since{8: "AT(PyLongObject, ob_digit)", 12: "AT(PyLongObject, long_value.ob_digit)", 13: "TOLD(long_object.ob_digit)"}},
	{"strState", since{8: "AT(PyASCIIObject, state)", 13: "TOLD(unicode_object.state)"}},
	{"strLength", since{8: "AT(PyASCIIObject, length)", 13: "TOLD(unicode_object.length)"}},
	{"strASCII", since{8: "sizeof(PyASCIIObject)", 13: "TOLD(unicode_object.asciiobject_size)"}},
	{"strWide", since{8: "sizeof(PyCompactUnicodeObject)", 15: "TOLD(unicode_object.compactunicodeobject_size)"}},
	{"setTable", since{8: "AT(PySetObject, table)", 14: "TOLD(set_object.table)"}},
	{"setMask", since{8: "AT(PySetObject, mask)", 14: "TOLD(set_object.mask)"}},

	{"dictKeys", since{8: "AT(PyDictObject, ma_keys)", 13: "TOLD(dict_object.ma_keys)"}},
	{"dictValues", since{8: "AT(PyDictObject, ma_values)", 13: "TOLD(dict_object.ma_values)"}},
	{"keysSize", since{8: "AT(KEYS, dk_size)", 11: "AT(KEYS, dk_log2_index_bytes)"}},
	{"keysKind", since{11: "AT(KEYS, dk_kind)"}},
	{"keysCount", since{8: "AT(KEYS, dk_nentries)"}},
	{"keysIndices", since{8: "AT(KEYS, dk_indices)"}},
	{"valuesItems", since{11: "AT(PyDictValues, values)"}},

	{"moduleDict", since{8: "sizeof(PyObject)", 10: "AT(PyModuleObject, md_dict)"}},
	{"weakTarget", since{8: "AT(PyWeakReference, wr_object)"}},
	{"cellValue", since{8: "AT(PyCellObject, ob_ref)"}},
	{"functionCode", since{8: "AT(PyFunctionObject, func_code)"}},
	{"functionName", since{8: "AT(PyFunctionObject, func_qualname)"}},
	{"methodFunction", since{8: "AT(PyMethodObject, im_func)"}},
	{"methodSelf", since{8: "AT(PyMethodObject, im_self)"}},
	{"builtinDefinition", since{8: "AT(PyCFunctionObject, m_ml)"}},
	{"builtinSelf", since{8: "AT(PyCFunctionObject, m_self)"}},
	{"descriptorName", since{8: "AT(PyDescrObject, d_name)"}},
	{"rlockOwner", since{8: "AT(RLOCK, owner)"}},
}
