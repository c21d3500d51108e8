//! The tasks that give scores: reranking, classification and detection.

use crate::ffi::{check, text_view, text_views, Answer};
use crate::json::Json;
use crate::model::task;
use crate::{sys, Result, Tensor};

task! {
    /// Scores documents against a query.
    Reranker, reranker: ortune_reranker, ortune_reranker_new, ortune_reranker_describe,
    ortune_reranker_free
}

task! {
    /// Gives each text's best classes.
    TextClassifier, text_classifier: ortune_text_classifier, ortune_text_classifier_new,
    ortune_text_classifier_describe, ortune_text_classifier_free
}

task! {
    /// Gives each picture's best classes.
    Classifier, classifier: ortune_classifier, ortune_classifier_new, ortune_classifier_describe,
    ortune_classifier_free
}

task! {
    /// Finds the objects in pictures.
    Detector, detector: ortune_detector, ortune_detector_new, ortune_detector_describe,
    ortune_detector_free
}

/// How well a document answers a query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ranked {
    /// Of the document.
    pub index: usize,
    /// Higher is better.
    pub score: f32,
    /// The model's output, before its activation.
    pub logit: f32,
}

/// A class of a text or a picture.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// Of the class.
    pub index: usize,
    /// Its name, if the model has one.
    pub label: Option<String>,
    /// Higher is likelier.
    pub score: f32,
    /// The model's output, before its activation.
    pub logit: f32,
}

/// An object in a picture.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Detection {
    /// Of its class.
    pub index: usize,
    /// The name of its class, if the model has one.
    pub label: Option<String>,
    /// Higher is likelier.
    pub score: f32,
    /// Left, top, right and bottom, in the picture's pixels. A DETR's may reach past its edges.
    pub bounds: [f32; 4],
}

fn predictions(classes: &Json) -> Vec<Prediction> {
    classes.list(|each| Prediction {
        index: each["index"].count(),
        label: each["label"].optional_text(),
        score: each["score"].float(),
        logit: each["logit"].float(),
    })
}

fn detections(objects: &Json) -> Vec<Detection> {
    objects.list(|each| Detection {
        index: each["index"].count(),
        label: each["label"].optional_text(),
        score: each["score"].float(),
        bounds: each["box"].list(Json::float).try_into().expect("a box has four sides"),
    })
}

impl Reranker {
    /// The best document comes first. The first pair to be truncated is logged as a warning.
    pub fn rank<T: AsRef<str>>(&self, query: &str, documents: &[T]) -> Result<Vec<Ranked>> {
        let texts = text_views(documents);
        let unset = |_| sys::ortune_ranked { index: 0, score: 0.0, logit: 0.0 };
        let mut ranked = Vec::from_iter(texts.iter().map(unset));
        // SAFETY: the arguments outlive the call, and `ranked` has an entry for each text.
        check(|api| unsafe {
            (api.ortune_rerank)(
                self.raw(),
                text_view(query),
                texts.as_ptr(),
                texts.len(),
                ranked.as_mut_ptr(),
            )
        })?;
        let public = |sys::ortune_ranked { index, score, logit }| Ranked { index, score, logit };
        Ok(ranked.into_iter().map(public).collect())
    }
}

impl TextClassifier {
    /// The `top` classes of each text, the best first. Truncation is logged as by a [`Reranker`].
    pub fn classify<T: AsRef<str>>(&self, texts: &[T], top: usize) -> Result<Vec<Vec<Prediction>>> {
        let texts = text_views(texts);
        // SAFETY: the arguments outlive the call.
        let answer = unsafe {
            Answer::new(|api, out| {
                (api.ortune_classify_texts)(self.raw(), texts.as_ptr(), texts.len(), top, out)
            })
        }?;
        Ok(answer.json()?.list(predictions))
    }
}

impl Classifier {
    /// The `top` classes of each picture, the best first. [`Tensor::rgb`] makes pictures.
    pub fn classify(&self, pictures: &[Tensor], top: usize) -> Result<Vec<Vec<Prediction>>> {
        let views = Vec::from_iter(pictures.iter().map(Tensor::view));
        // SAFETY: the arguments outlive the call.
        let answer = unsafe {
            Answer::new(|api, out| {
                (api.ortune_classify)(self.raw(), views.as_ptr(), views.len(), top, out)
            })
        }?;
        Ok(answer.json()?.list(predictions))
    }
}

impl Detector {
    /// The objects of each picture, the best first. [`Tensor::rgb`] makes pictures.
    pub fn detect(&self, pictures: &[Tensor]) -> Result<Vec<Vec<Detection>>> {
        let views = Vec::from_iter(pictures.iter().map(Tensor::view));
        // SAFETY: the arguments outlive the call.
        let answer = unsafe {
            Answer::new(|api, out| {
                (api.ortune_detect)(self.raw(), views.as_ptr(), views.len(), out)
            })
        }?;
        Ok(answer.json()?.list(detections))
    }
}
