//! Merges the requests of many threads or tasks into batches.

use std::ffi::c_void;
use std::future::Future;
use std::mem::size_of;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Waker};

use crate::ffi::{c_string, callback, check, Answer, Handle};
use crate::tensor::Named;
use crate::{sys, Context, Error, Outputs, Result, Session, Tensor};

/// Merges the requests of many threads or tasks into batches. A request that fails does so alone.
///
/// Cheap to clone. Dropping the last clone waits until every request has been answered.
#[derive(Clone, Debug)]
pub struct Batcher {
    handle: Arc<Handle<sys::ortune_batcher>>,
    context: Context,
}

impl Session {
    /// Takes the options `max_batch`, `max_queue` and `max_wait`. Load the session with
    /// `concurrent` to get its plan's streams.
    pub fn batcher(&self, options: impl AsRef<str>) -> Result<Batcher> {
        let more = c_string(options.as_ref())?;
        let options = sys::ortune_batcher_options {
            size: size_of::<sys::ortune_batcher_options>(),
            more: more.as_ptr(),
            max_batch: 0,
            max_queue: 0,
            max_wait: 0.0,
        };
        // SAFETY: the arguments outlive the call.
        let handle = unsafe {
            Handle::new(
                |api| api.ortune_batcher_free,
                |api, out| (api.ortune_batcher_new)(self.raw(), &options, out),
            )
        }?;
        Ok(Batcher { handle: handle.into(), context: self.context().clone() })
    }
}

impl Batcher {
    /// The context of its model.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Waits for room in the queue, and for the answer.
    pub fn run<N: AsRef<str>>(&self, inputs: &[(N, Tensor)]) -> Result<Outputs> {
        let inputs = Named::inputs(inputs)?;
        // SAFETY: the arguments outlive the call.
        unsafe {
            Answer::new(|api, out| {
                (api.ortune_batcher_run)(
                    self.handle.raw(),
                    inputs.views.as_ptr(),
                    inputs.views.len(),
                    out,
                )
            })
        }
        .map(Outputs::new)
    }

    /// Returns at once, with [`OverLimit`](crate::ErrorKind::OverLimit) if the queue is full.
    ///
    /// The request shares the tensors until it is answered, so they cannot borrow a local:
    ///
    /// ```compile_fail,E0597
    /// fn ask(batcher: &ortune::Batcher, row: Vec<f32>) {
    ///     batcher.submit(&[("x", ortune::Tensor::new(&row, &[1, 4]))]);
    /// }
    /// ```
    pub fn submit<N: AsRef<str>>(&self, inputs: &[(N, Tensor<'static>)]) -> Result<Pending> {
        let named = Named::inputs(inputs)?;
        let slot = Arc::new(Slot::default());
        let request = Box::into_raw(Box::new(Request {
            slot: slot.clone(),
            _inputs: inputs.iter().map(|input| input.1.clone()).collect(),
        }));
        // SAFETY: the views outlive the call, and `request` keeps their data until `on_done`.
        check(|api| unsafe {
            (api.ortune_batcher_submit)(
                self.handle.raw(),
                named.views.as_ptr(),
                named.views.len(),
                on_done,
                request.cast(),
            )
        })
        // SAFETY: after a failure, `on_done` is never called.
        .inspect_err(|_| drop(unsafe { Box::from_raw(request) }))?;
        Ok(Pending(slot))
    }
}

#[derive(Debug, Default)]
struct State {
    answer: Option<Result<Outputs>>,
    waker: Option<Waker>,
}

#[derive(Debug, Default)]
struct Slot {
    state: Mutex<State>,
    answered: Condvar,
}

impl Slot {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Request {
    slot: Arc<Slot>,
    _inputs: Vec<Tensor<'static>>,
}

unsafe extern "C" fn on_done(
    user: *mut c_void,
    outputs: *mut sys::ortune_result,
    error: *const sys::ortune_error,
) {
    callback(|| {
        // SAFETY: this is the one call for the request, with either a result to free or an error.
        let (request, answer) = unsafe {
            let answer = if error.is_null() {
                Answer::from_raw(outputs)
            } else {
                Err(Error::from_raw(error))
            };
            (Box::from_raw(user.cast::<Request>()), answer)
        };
        let mut state = request.slot.lock();
        state.answer = Some(answer.map(Outputs::new));
        let waker = state.waker.take();
        drop(state);
        request.slot.answered.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    });
}

/// The answer to [`Batcher::submit`]. Await it on any executor, or [`wait`](Pending::wait) for it.
///
/// Dropping it discards the answer, but the request still runs.
#[derive(Debug)]
#[must_use = "the request runs, but its outputs or its error would be lost"]
pub struct Pending(Arc<Slot>);

impl Pending {
    /// Blocks this thread until the answer is there.
    pub fn wait(self) -> Result<Outputs> {
        let mut state = self.0.lock();
        loop {
            if let Some(answer) = state.answer.take() {
                return answer;
            }
            state = self.0.answered.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Future for Pending {
    type Output = Result<Outputs>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        let mut state = self.0.lock();
        if let Some(answer) = state.answer.take() {
            return Poll::Ready(answer);
        }
        state.waker = Some(task.waker().clone());
        Poll::Pending
    }
}
