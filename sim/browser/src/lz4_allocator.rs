//! lz4-sys compiles its C for WASI to call these two, but defines them only for other WebAssembly targets.
#![expect(unsafe_code, reason = "C calls them by name")]

use std::ffi::c_void;

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

#[unsafe(no_mangle)]
extern "C" fn rust_lz4_wasm_shim_malloc(size: usize) -> *mut c_void {
    malloc(size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rust_lz4_wasm_shim_free(block: *mut c_void) {
    // SAFETY: lz4 frees only what the function above gave it.
    unsafe { free(block) }
}
