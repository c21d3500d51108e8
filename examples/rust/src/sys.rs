//! The part of ortune.h that this crate uses.

use std::ffi::{c_char, c_void};

pub type Handle = *mut c_void;

#[repr(C)]
pub struct Error {
    pub status: i32,
    pub message: *const c_char,
    pub cause: *const c_char,
    pub hint: *const c_char,
}

#[repr(C)]
pub struct Text {
    pub data: *const u8,
    pub size: usize,
}

#[repr(C)]
pub struct Tensor {
    pub name: *const c_char,
    pub element_type: i32,
    pub rank: usize,
    pub shape: *const i64,
    pub data: *mut c_void,
    pub bytes: usize,
}

/// The first members of `ortune_load_options`; `size` tells the library that the rest are absent.
#[repr(C)]
pub struct LoadOptions {
    pub size: usize,
    pub more: *const c_char,
}

/// The same for `ortune_inputs`.
#[repr(C)]
pub struct Inputs {
    pub size: usize,
    pub texts: *const Text,
    pub text_count: usize,
}

extern "C" {
    pub fn ortune_last_error() -> *const Error;
    pub fn ortune_result_json(result: Handle) -> *const c_char;
    pub fn ortune_result_tensors(result: Handle, count: *mut usize) -> *const Tensor;
    pub fn ortune_result_free(result: Handle);
    pub fn ortune_context_new(options: *const c_void, context: *mut Handle) -> i32;
    pub fn ortune_context_free(context: Handle);
    pub fn ortune_model_open(
        context: Handle,
        source: *const c_char,
        module: *const c_char,
        model: *mut Handle,
    ) -> i32;
    pub fn ortune_model_free(model: Handle);
    pub fn ortune_embedder_new(
        model: Handle,
        options: *const LoadOptions,
        embedder: *mut Handle,
    ) -> i32;
    pub fn ortune_embed(
        embedder: Handle,
        texts: *const Text,
        count: usize,
        kind: *const c_char,
        vectors: *mut Handle,
    ) -> i32;
    pub fn ortune_embedder_free(embedder: Handle);
    pub fn ortune_tune(
        model: Handle,
        inputs: *const Inputs,
        options: *const LoadOptions,
        budget: f64,
        json: *mut Handle,
    ) -> i32;
}
