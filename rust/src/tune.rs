//! Tuning and placement, and the real inputs that they take.

use std::mem::size_of;
use std::ptr;
use std::time::Duration;

use crate::ffi::{c_string, text_views, Answer};
use crate::model::load_options;
use crate::sys::{self, Api};
use crate::tensor::Named;
use crate::{Error, Model, Options, Result, Tensor};

/// Inputs like those that the model will get. With the default, some are generated.
#[derive(Clone, Debug, Default)]
pub struct Inputs<'a> {
    texts: Vec<&'a str>,
    calls: Vec<Vec<(&'a str, Tensor<'a>)>>,
    pictures: &'a [Tensor<'a>],
    clips: Vec<Tensor<'a>>,
    true_labels: Option<Vec<&'a str>>,
}

impl<'a> Inputs<'a> {
    /// For a model of texts.
    pub fn texts<T: AsRef<str>>(texts: &'a [T]) -> Self {
        Self { texts: texts.iter().map(T::as_ref).collect(), ..Self::default() }
    }

    /// For a session: the named tensors of each call.
    pub fn calls<N: AsRef<str> + 'a, C: AsRef<[(N, Tensor<'a>)]>>(calls: &'a [C]) -> Self {
        let named = |(name, tensor): &'a (N, Tensor<'a>)| (name.as_ref(), tensor.clone());
        let calls = calls.iter().map(|call| call.as_ref().iter().map(named).collect());
        Self { calls: calls.collect(), ..Self::default() }
    }

    /// Pictures as [`Tensor::rgb`] makes them.
    pub fn images(pictures: &'a [Tensor<'a>]) -> Self {
        Self { pictures, ..Self::default() }
    }

    /// Recordings, as [`Transcriber::transcribe`](crate::Transcriber::transcribe) takes them.
    pub fn clips<C: AsRef<[f32]>>(clips: &'a [C]) -> Self {
        let clips = clips.iter().map(C::as_ref).map(|clip| Tensor::new(clip, &[clip.len()]));
        Self { clips: clips.collect(), ..Self::default() }
    }

    /// The right class of each text or picture, for the option `max_accuracy_loss`.
    #[must_use]
    pub fn true_labels<T: AsRef<str>>(mut self, labels: &'a [T]) -> Self {
        self.true_labels = Some(labels.iter().map(T::as_ref).collect());
        self
    }

    /// The library takes these counts on trust.
    fn check_counts(&self) -> Result<()> {
        let items = self.texts.len() + self.pictures.len();
        if let Some(labels) = self.true_labels.as_ref().filter(|all| all.len() != items) {
            return Err(Error::argument(
                "the labels do not match the inputs",
                format!("there are {} labels for {items} texts or pictures", labels.len()),
                "give one label for each",
            ));
        }
        if self.calls.windows(2).any(|pair| pair[0].len() != pair[1].len()) {
            return Err(Error::argument(
                "the calls differ",
                "they do not all have the same number of tensors",
                "give each call the same inputs",
            ));
        }
        Ok(())
    }

    /// # Safety
    /// On success, `call` writes a new result. It keeps neither of the structs that it gets.
    unsafe fn report(
        &self,
        options: &str,
        call: impl FnOnce(
            &Api,
            &sys::ortune_inputs,
            &sys::ortune_load_options,
            *mut *mut sys::ortune_result,
        ) -> sys::ortune_status,
    ) -> Result<String> {
        self.check_counts()?;
        let more = c_string(options)?;
        let texts = text_views(&self.texts);
        let calls = Named::new(self.calls.iter().flatten().map(|(name, tensor)| (name, tensor)))?;
        let images = Vec::from_iter(self.pictures.iter().map(Tensor::view));
        let clips = Vec::from_iter(self.clips.iter().map(Tensor::view));
        let labels = self.true_labels.as_deref().map(text_views);
        let inputs = sys::ortune_inputs {
            size: size_of::<sys::ortune_inputs>(),
            texts: texts.as_ptr(),
            text_count: texts.len(),
            calls: calls.views.as_ptr(),
            call_count: self.calls.len(),
            tensors_per_call: self.calls.first().map_or(0, Vec::len),
            images: images.as_ptr(),
            image_count: images.len(),
            clips: clips.as_ptr(),
            clip_count: clips.len(),
            true_labels: labels.as_ref().map_or(ptr::null(), Vec::as_ptr),
        };
        // SAFETY: the caller's promise, and all that the structs point to outlives the call.
        unsafe { Answer::new(|api, out| call(api, &inputs, &load_options(&more), out)) }
            .map(|answer| answer.text())
    }
}

impl Model {
    /// Saves the fastest plan for texts like these, and returns the report as JSON. A `budget` of
    /// zero means what the model needs.
    pub fn tune<T: AsRef<str>>(&self, texts: &[T], budget: Duration) -> Result<String> {
        let mut options = Options::new();
        if !budget.is_zero() {
            options = options.set("budget", budget);
        }
        self.tune_with(&Inputs::texts(texts), options)
    }

    /// As [`Model::tune`], for any inputs and with [`Options`] such as `budget` and `accuracy`.
    ///
    /// If it is cancelled, it keeps the best plan so far, and fails only if there is none.
    pub fn tune_with(&self, inputs: &Inputs, options: impl AsRef<str>) -> Result<String> {
        // SAFETY: the handle is alive.
        unsafe {
            inputs.report(options.as_ref(), |api, inputs, options, out| {
                (api.ortune_tune)(self.raw(), inputs, options, 0.0, out)
            })
        }
    }

    /// The JSON of `ortune explain`: where each node ran.
    pub fn explain(&self, inputs: &Inputs, options: impl AsRef<str>) -> Result<String> {
        // SAFETY: the handle is alive.
        unsafe {
            inputs.report(options.as_ref(), |api, inputs, options, out| {
                (api.ortune_explain)(self.raw(), inputs, options, out)
            })
        }
    }
}
