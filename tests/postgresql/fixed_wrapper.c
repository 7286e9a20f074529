/* Once loaded, this stands in for the JIT's import step, and gives each wrapper that the step makes
 * the attributes of its function. */
#include "postgres.h"
#include "fmgr.h"
#include "miscadmin.h"

#include <dlfcn.h>

PG_MODULE_MAGIC;

#define CALL(result, name, ...) ((result (*)()) dlsym(jit, #name))(__VA_ARGS__)

void
llvm_inline(void *module)
{
	void	   *jit = dlopen(psprintf("%s/llvmjit.so", pkglib_path), RTLD_NOW | RTLD_NOLOAD);

	CALL(void, llvm_inline, module);
	for (void *f = CALL(void *, LLVMGetFirstFunction, module); f; f = CALL(void *, LLVMGetNextFunction, f))
	{
		const char *name = CALL(const char *, LLVMGetValueName, f);

		if (strncmp(name, "pgextern.", 9) == 0 && !CALL(int, LLVMIsDeclaration, f))
			CALL(void, llvm_copy_attributes, CALL(void *, LLVMGetNamedFunction, module, strrchr(name, '.') + 1), f);
	}
}
