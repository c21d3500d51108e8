//! Any model, on tensors.

use crate::ffi::{check, Answer};
use crate::model::task;
use crate::tensor::Named;
use crate::{Outputs, Result, Tensor, TensorMut};

task! {
    /// Runs any model on tensors. Set the option `concurrent` if threads will call it at once.
    Session, session: ortune_session, ortune_session_new, ortune_session_describe,
    ortune_session_free
}

impl Session {
    /// Computes all outputs. Nothing is copied but strings.
    pub fn run<N: AsRef<str>>(&self, inputs: &[(N, Tensor)]) -> Result<Outputs> {
        let inputs = Named::inputs(inputs)?;
        // SAFETY: the arguments outlive the call, and no output shares an input's memory.
        unsafe {
            Answer::new(|api, out| {
                (api.ortune_session_run)(self.raw(), inputs.views.as_ptr(), inputs.views.len(), out)
            })
        }
        .map(Outputs::new)
    }

    /// Computes only these outputs, straight into their memory.
    pub fn run_into<N: AsRef<str>, M: AsRef<str>>(
        &self,
        inputs: &[(N, Tensor)],
        outputs: &mut [(M, TensorMut)],
    ) -> Result<()> {
        let inputs = Named::inputs(inputs)?;
        let outputs = Named::new(outputs.iter().map(|(name, buffer)| (name, &buffer.0)))?;
        // SAFETY: the arguments outlive the call, and the buffers are borrowed exclusively.
        check(|api| unsafe {
            (api.ortune_session_run_into)(
                self.raw(),
                inputs.views.as_ptr(),
                inputs.views.len(),
                outputs.views.as_ptr(),
                outputs.views.len(),
            )
        })
    }
}
