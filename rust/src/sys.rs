//! The declarations of ortune.h, under its names. A test has the C compiler compare the two.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

pub type ortune_status = i32;
pub type ortune_done = unsafe extern "C" fn(
    user: *mut c_void,
    outputs: *mut ortune_result,
    error: *const ortune_error,
);

#[repr(C)]
pub struct ortune_error {
    pub status: ortune_status,
    pub message: *const c_char,
    pub cause: *const c_char,
    pub hint: *const c_char,
}

#[repr(C)]
pub struct ortune_text {
    pub data: *const c_char,
    pub size: usize,
}

#[repr(C)]
pub struct ortune_tensor {
    pub name: *const c_char,
    pub r#type: i32,
    pub rank: usize,
    pub shape: *const i64,
    pub data: *mut c_void,
    pub bytes: usize,
}

#[repr(C)]
pub struct ortune_progress {
    pub label: *const c_char,
    pub unit: *const c_char,
    pub done: u64,
    pub total: u64,
    pub finished: i32,
    pub phase: *const c_char,
    pub current: *const c_char,
    pub best: *const c_char,
}

#[repr(C)]
pub struct ortune_context_options {
    pub size: usize,
    pub more: *const c_char,
    pub home: *const c_char,
    pub log: Option<unsafe extern "C" fn(user: *mut c_void, level: i32, message: *const c_char)>,
    pub progress: Option<unsafe extern "C" fn(user: *mut c_void, progress: *const ortune_progress)>,
    pub user: *mut c_void,
    pub offline: i64,
}

#[repr(C)]
pub struct ortune_load_options {
    pub size: usize,
    pub more: *const c_char,
    pub runtime: *const c_char,
    pub providers: *const *const c_char,
    pub provider_count: usize,
    pub plan: *const c_char,
    pub accuracy: *const c_char,
    pub goal: *const c_char,
    pub threads: usize,
}

#[repr(C)]
pub struct ortune_batcher_options {
    pub size: usize,
    pub more: *const c_char,
    pub max_batch: usize,
    pub max_queue: usize,
    pub max_wait: f64,
}

#[repr(C)]
pub struct ortune_ranked {
    pub index: usize,
    pub score: f32,
    pub logit: f32,
}

#[repr(C)]
pub struct ortune_inputs {
    pub size: usize,
    pub texts: *const ortune_text,
    pub text_count: usize,
    pub calls: *const ortune_tensor,
    pub call_count: usize,
    pub tensors_per_call: usize,
    pub images: *const ortune_tensor,
    pub image_count: usize,
    pub clips: *const ortune_tensor,
    pub clip_count: usize,
    pub true_labels: *const ortune_text,
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}

handles! {
    ortune_result ortune_context ortune_model ortune_session ortune_batcher ortune_embedder
    ortune_token_embedder ortune_sparse_embedder ortune_image_embedder ortune_reranker
    ortune_transcriber ortune_classifier ortune_detector ortune_text_classifier
}

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument: $type),*) $(-> $result)?,)*
        }

        impl Api {
            /// Fails with the name of a function that is missing.
            ///
            /// # Safety
            /// Given a name with a zero at its end, `find` returns null or that function.
            pub unsafe fn resolve(
                find: impl Fn(&str) -> *mut c_void,
            ) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: an optional function has the layout of a pointer that may be null.
                    $name: unsafe {
                        std::mem::transmute::<
                            *mut c_void,
                            Option<unsafe extern "C" fn($($type),*) $(-> $result)?>,
                        >(find(concat!(stringify!($name), "\0")))
                    }
                    .ok_or(stringify!($name))?,
                )*})
            }
        }
    };
}

functions! {
    fn ortune_last_error() -> *const ortune_error;
    fn ortune_version() -> *const c_char;
    fn ortune_result_json(result: *const ortune_result) -> *const c_char;
    fn ortune_result_tensors(result: *const ortune_result, count: *mut usize)
        -> *const ortune_tensor;
    fn ortune_result_free(result: *mut ortune_result);
    fn ortune_context_new(options: *const ortune_context_options, context: *mut *mut ortune_context)
        -> ortune_status;
    fn ortune_context_cancel(context: *const ortune_context);
    fn ortune_context_resume(context: *const ortune_context);
    fn ortune_context_free(context: *mut ortune_context);
    fn ortune_model_open(context: *const ortune_context, source: *const c_char,
        module: *const c_char, model: *mut *mut ortune_model) -> ortune_status;
    fn ortune_model_from_bytes(context: *const ortune_context, graph: *const c_void, bytes: usize,
        model: *mut *mut ortune_model) -> ortune_status;
    fn ortune_model_inspect(model: *const ortune_model, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_model_free(model: *mut ortune_model);
    fn ortune_session_new(model: *const ortune_model, options: *const ortune_load_options,
        session: *mut *mut ortune_session) -> ortune_status;
    fn ortune_session_run(session: *const ortune_session, inputs: *const ortune_tensor,
        input_count: usize, outputs: *mut *mut ortune_result) -> ortune_status;
    fn ortune_session_run_into(session: *const ortune_session, inputs: *const ortune_tensor,
        input_count: usize, outputs: *const ortune_tensor, output_count: usize) -> ortune_status;
    fn ortune_session_describe(session: *const ortune_session, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_session_free(session: *mut ortune_session);
    fn ortune_batcher_new(session: *const ortune_session, options: *const ortune_batcher_options,
        batcher: *mut *mut ortune_batcher) -> ortune_status;
    fn ortune_batcher_run(batcher: *const ortune_batcher, inputs: *const ortune_tensor,
        input_count: usize, outputs: *mut *mut ortune_result) -> ortune_status;
    fn ortune_batcher_submit(batcher: *const ortune_batcher, inputs: *const ortune_tensor,
        input_count: usize, done: ortune_done, user: *mut c_void) -> ortune_status;
    fn ortune_batcher_free(batcher: *mut ortune_batcher);
    fn ortune_embedder_new(model: *const ortune_model, options: *const ortune_load_options,
        embedder: *mut *mut ortune_embedder) -> ortune_status;
    fn ortune_embed(embedder: *const ortune_embedder, texts: *const ortune_text, count: usize,
        kind: *const c_char, vectors: *mut *mut ortune_result) -> ortune_status;
    fn ortune_chunk(embedder: *const ortune_embedder, text: ortune_text, tokens: usize,
        overlap: usize, kind: *const c_char, json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_embedder_describe(embedder: *const ortune_embedder, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_embedder_free(embedder: *mut ortune_embedder);
    fn ortune_token_embedder_new(model: *const ortune_model, options: *const ortune_load_options,
        embedder: *mut *mut ortune_token_embedder) -> ortune_status;
    fn ortune_embed_tokens(embedder: *const ortune_token_embedder, texts: *const ortune_text,
        count: usize, kind: *const c_char, vectors: *mut *mut ortune_result) -> ortune_status;
    fn ortune_token_embedder_describe(embedder: *const ortune_token_embedder,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_token_embedder_free(embedder: *mut ortune_token_embedder);
    fn ortune_sparse_embedder_new(model: *const ortune_model, options: *const ortune_load_options,
        embedder: *mut *mut ortune_sparse_embedder) -> ortune_status;
    fn ortune_embed_sparse(embedder: *const ortune_sparse_embedder, texts: *const ortune_text,
        count: usize, kind: *const c_char, vectors: *mut *mut ortune_result) -> ortune_status;
    fn ortune_sparse_embedder_describe(embedder: *const ortune_sparse_embedder,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_sparse_embedder_free(embedder: *mut ortune_sparse_embedder);
    fn ortune_image_embedder_new(model: *const ortune_model, options: *const ortune_load_options,
        embedder: *mut *mut ortune_image_embedder) -> ortune_status;
    fn ortune_embed_images(embedder: *const ortune_image_embedder, images: *const ortune_tensor,
        count: usize, vectors: *mut *mut ortune_result) -> ortune_status;
    fn ortune_image_embedder_describe(embedder: *const ortune_image_embedder,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_image_embedder_free(embedder: *mut ortune_image_embedder);
    fn ortune_reranker_new(model: *const ortune_model, options: *const ortune_load_options,
        reranker: *mut *mut ortune_reranker) -> ortune_status;
    fn ortune_rerank(reranker: *const ortune_reranker, query: ortune_text,
        documents: *const ortune_text, count: usize, ranked: *mut ortune_ranked) -> ortune_status;
    fn ortune_reranker_describe(reranker: *const ortune_reranker, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_reranker_free(reranker: *mut ortune_reranker);
    fn ortune_transcriber_new(model: *const ortune_model, options: *const ortune_load_options,
        transcriber: *mut *mut ortune_transcriber) -> ortune_status;
    fn ortune_transcribe(transcriber: *const ortune_transcriber, samples: *const f32, count: usize,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_transcriber_describe(transcriber: *const ortune_transcriber,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_transcriber_free(transcriber: *mut ortune_transcriber);
    fn ortune_classifier_new(model: *const ortune_model, options: *const ortune_load_options,
        classifier: *mut *mut ortune_classifier) -> ortune_status;
    fn ortune_classify(classifier: *const ortune_classifier, images: *const ortune_tensor,
        count: usize, top: usize, json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_classifier_describe(classifier: *const ortune_classifier,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_classifier_free(classifier: *mut ortune_classifier);
    fn ortune_detector_new(model: *const ortune_model, options: *const ortune_load_options,
        detector: *mut *mut ortune_detector) -> ortune_status;
    fn ortune_detect(detector: *const ortune_detector, images: *const ortune_tensor, count: usize,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_detector_describe(detector: *const ortune_detector, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_detector_free(detector: *mut ortune_detector);
    fn ortune_text_classifier_new(model: *const ortune_model, options: *const ortune_load_options,
        classifier: *mut *mut ortune_text_classifier) -> ortune_status;
    fn ortune_classify_texts(classifier: *const ortune_text_classifier, texts: *const ortune_text,
        count: usize, top: usize, json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_text_classifier_describe(classifier: *const ortune_text_classifier,
        json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_text_classifier_free(classifier: *mut ortune_text_classifier);
    fn ortune_tune(model: *const ortune_model, inputs: *const ortune_inputs,
        options: *const ortune_load_options, budget: f64, json: *mut *mut ortune_result)
        -> ortune_status;
    fn ortune_explain(model: *const ortune_model, inputs: *const ortune_inputs,
        options: *const ortune_load_options, json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_doctor(context: *const ortune_context, model: *const ortune_model,
        more: *const c_char, json: *mut *mut ortune_result) -> ortune_status;
    fn ortune_install_runtime(context: *const ortune_context, spec: *const c_char,
        more: *const c_char, json: *mut *mut ortune_result) -> ortune_status;
}
