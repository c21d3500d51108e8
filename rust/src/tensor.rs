//! Tensors, which borrow or share their memory.

use std::borrow::Cow;
use std::ffi::CString;
use std::marker::PhantomData;
use std::mem::{align_of, size_of, size_of_val};
use std::ops::Index;
use std::sync::Arc;
use std::{fmt, ptr};

use crate::ffi::{c_string, copied, items, text_views, Answer};
use crate::{sys, Error, Result};

// Shapes are passed as they are. A size beyond `i64` turns negative, which the library refuses.
const _: () = assert!(size_of::<usize>() == size_of::<i64>());

/// An element type: any value of ONNX's `TensorProto.DataType`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataType(pub i32);

/// A Rust type that ONNX has too.
pub trait Element: sealed::Sealed + Copy + Send + Sync + 'static {
    /// Its name in ONNX.
    const TYPE: DataType;
}

/// An [`Element`] for which any bits are a value: all but `bool`.
pub trait Number: Element {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! data_types {
    ($($name:ident = $value:literal $(as $type:ty)?,)*) => {
        #[allow(missing_docs)]
        impl DataType {
            $(pub const $name: Self = Self($value);)*
        }

        impl fmt::Debug for DataType {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                match self.0 {
                    $($value => f.write_str(stringify!($name)),)*
                    other => write!(f, "DataType({other})"),
                }
            }
        }

        $($(
            impl sealed::Sealed for $type {}
            impl Number for $type {}
            impl Element for $type {
                const TYPE: DataType = DataType::$name;
            }
        )?)*
    };
}

data_types! {
    FLOAT32 = 1 as f32,
    UINT8 = 2 as u8,
    INT8 = 3 as i8,
    UINT16 = 4 as u16,
    INT16 = 5 as i16,
    INT32 = 6 as i32,
    INT64 = 7 as i64,
    STRING = 8,
    BOOL = 9,
    FLOAT16 = 10,
    FLOAT64 = 11 as f64,
    UINT32 = 12 as u32,
    UINT64 = 13 as u64,
    BFLOAT16 = 16,
}

impl sealed::Sealed for bool {}
impl Element for bool {
    const TYPE: DataType = DataType::BOOL;
}

/// A dense, row-major array that never changes. Cheap to clone.
///
/// The call that gets it checks that the data fills the shape. It cannot outlive borrowed data:
///
/// ```compile_fail,E0597
/// let tensor = {
///     let data = vec![1.0_f32];
///     ortune::Tensor::new(&data, &[1])
/// };
/// tensor.shape();
/// ```
#[derive(Clone)]
pub struct Tensor<'a> {
    data_type: DataType,
    shape: Vec<usize>,
    /// For strings, these are the bytes of `ortune_text` views.
    data: *const u8,
    bytes: usize,
    /// Keeps `data` alive, unless that is borrowed.
    _owner: Option<Arc<dyn Send + Sync>>,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: the data is only read, and is borrowed from or owned by something `Send + Sync`.
unsafe impl Send for Tensor<'_> {}
// SAFETY: as above.
unsafe impl Sync for Tensor<'_> {}

/// Strings, and the views of them that the library takes.
struct Strings {
    views: Vec<sys::ortune_text>,
    _texts: Vec<String>,
}

// SAFETY: the views point into the texts, and neither changes.
unsafe impl Send for Strings {}
// SAFETY: as above.
unsafe impl Sync for Strings {}

impl<'a> Tensor<'a> {
    /// The caller ties `data` to `'a` or sets `_owner`.
    fn over<T>(data_type: DataType, data: &[T], shape: &[usize]) -> Self {
        Self {
            data_type,
            shape: shape.into(),
            data: data.as_ptr().cast(),
            bytes: size_of_val(data),
            _owner: None,
            borrowed: PhantomData,
        }
    }

    /// Borrows a slice or takes a `Vec`. Neither is copied.
    pub fn new<T: Element>(data: impl Into<Cow<'a, [T]>>, shape: &[usize]) -> Self {
        match data.into() {
            Cow::Borrowed(data) => Self::over(T::TYPE, data, shape),
            Cow::Owned(data) => {
                let data = Arc::new(data);
                let view = Self::over(T::TYPE, &data, shape);
                Self { _owner: Some(data), ..view }
            }
        }
    }

    /// A picture: rows from the top, with a byte each of red, green and blue for every pixel.
    pub fn rgb(pixels: impl Into<Cow<'a, [u8]>>, width: usize, height: usize) -> Self {
        Self::new(pixels, &[height, width, 3])
    }

    /// Copies the strings.
    pub fn from_strings<T: AsRef<str>>(texts: &[T], shape: &[usize]) -> Self {
        let texts = Vec::from_iter(texts.iter().map(|text| text.as_ref().to_owned()));
        let strings = Arc::new(Strings { views: text_views(&texts), _texts: texts });
        let view = Self::over(DataType::STRING, &strings.views, shape);
        Self { _owner: Some(strings), ..view }
    }

    /// Copies numbers of a type that Rust lacks, such as [`DataType::FLOAT16`].
    pub fn from_bytes(data_type: DataType, bytes: &[u8], shape: &[usize]) -> Result<Self> {
        if matches!(data_type, DataType::STRING | DataType::BOOL) {
            return Err(Error::argument(
                format!("cannot make a {data_type:?} tensor from bytes"),
                "not all bytes are values of that type",
                "use Tensor::from_strings() or Tensor::new()",
            ));
        }
        let mut aligned = vec![0_u64; bytes.len().div_ceil(8)];
        // SAFETY: `aligned` is new, and has at least that many bytes.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), aligned.as_mut_ptr().cast(), bytes.len())
        };
        Ok(Self { data_type, bytes: bytes.len(), ..Self::new(aligned, shape) })
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn unreadable(&self, wanted: impl fmt::Debug) -> Error {
        Error::argument(
            format!("cannot read the tensor as {wanted:?}"),
            format!("it holds {:?}", self.data_type),
            "use data() with its own type, strings() or bytes()",
        )
    }

    /// Its elements. Fails unless they are of type `T`.
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        let valid = self.data_type == T::TYPE
            && (self.bytes == 0 || self.data as usize & (align_of::<T>() - 1) == 0)
            // A model's constants can hold any bytes.
            && (T::TYPE != DataType::BOOL || self.bytes()?.iter().all(|&byte| byte <= 1));
        if !valid {
            return Err(self.unreadable(T::TYPE));
        }
        // SAFETY: the data is alive, aligned, and valid for `T`.
        Ok(unsafe { items(self.data.cast(), self.bytes / size_of::<T>()) })
    }

    /// Its memory. Fails for strings.
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.data_type == DataType::STRING {
            return Err(self.unreadable(format_args!("bytes")));
        }
        // SAFETY: the data is alive.
        Ok(unsafe { items(self.data, self.bytes) })
    }

    /// Its strings, with U+FFFD for what is not UTF-8. Fails for any other type.
    pub fn strings(&self) -> Result<Vec<Cow<'_, str>>> {
        if self.data_type != DataType::STRING {
            return Err(self.unreadable(DataType::STRING));
        }
        let count = self.bytes / size_of::<sys::ortune_text>();
        // SAFETY: a string tensor holds views, of texts that its owner keeps alive.
        Ok(unsafe {
            items(self.data.cast::<sys::ortune_text>(), count)
                .iter()
                .map(|text| String::from_utf8_lossy(items(text.data.cast(), text.size)))
                .collect()
        })
    }

    /// Valid for as long as `self` is.
    pub(crate) fn view(&self) -> sys::ortune_tensor {
        sys::ortune_tensor {
            name: ptr::null(),
            r#type: self.data_type.0,
            rank: self.shape.len(),
            shape: self.shape.as_ptr().cast(),
            data: self.data.cast_mut().cast(),
            bytes: self.bytes,
        }
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({:?} {:?})", self.data_type, self.shape)
    }
}

/// Memory for [`Session::run_into`](crate::Session::run_into) to write an output to.
#[derive(Debug)]
pub struct TensorMut<'a>(pub(crate) Tensor<'a>);

impl<'a> TensorMut<'a> {
    /// It needs the output's exact type and shape.
    pub fn new<T: Number>(data: &'a mut [T], shape: &[usize]) -> Self {
        let view = Tensor::over(T::TYPE, data, shape);
        // Only a pointer from the mutable borrow may be written through.
        Self(Tensor { data: data.as_mut_ptr().cast(), ..view })
    }
}

/// The views of named tensors that the library takes, valid for as long as the tensors are.
pub struct Named {
    pub views: Vec<sys::ortune_tensor>,
    names: Vec<CString>,
}

impl Named {
    pub fn new<'t, N: AsRef<str>>(
        tensors: impl Iterator<Item = (N, &'t Tensor<'t>)>,
    ) -> Result<Self> {
        let (mut names, mut views) = (Vec::new(), Vec::new());
        for (name, tensor) in tensors {
            names.push(c_string(name.as_ref())?);
            views.push(tensor.view());
        }
        let mut named = Self { views, names };
        for (view, name) in named.views.iter_mut().zip(&named.names) {
            view.name = name.as_ptr();
        }
        Ok(named)
    }

    pub fn inputs<N: AsRef<str>>(inputs: &[(N, Tensor)]) -> Result<Self> {
        Self::new(inputs.iter().map(|(name, tensor)| (name, tensor)))
    }
}

/// A model's outputs, in the library's memory. Each stays valid for as long as it is held.
#[derive(Clone, Debug)]
pub struct Outputs(Vec<(String, Tensor<'static>)>);

impl Outputs {
    pub(crate) fn new(answer: Answer) -> Self {
        let answer = Arc::new(answer);
        let named = answer.tensors().iter().map(|each| {
            // SAFETY: the name and the shape live as long as the result.
            let (name, shape) = unsafe { (copied(each.name), items(each.shape.cast(), each.rank)) };
            let tensor = Tensor {
                data_type: DataType(each.r#type),
                shape: shape.to_vec(),
                data: each.data.cast(),
                bytes: each.bytes,
                _owner: Some(answer.clone()),
                borrowed: PhantomData,
            };
            (name, tensor)
        });
        Self(named.collect())
    }

    /// The output of that name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Tensor<'static>> {
        self.iter().find(|each| each.0 == name).map(|each| each.1)
    }

    /// In the model's order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor<'static>)> {
        self.0.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }
}

impl Index<&str> for Outputs {
    type Output = Tensor<'static>;

    /// Panics if there is no such output.
    fn index(&self, name: &str) -> &Tensor<'static> {
        self.get(name).unwrap_or_else(|| panic!("there is no output `{name}` in {self:?}"))
    }
}

impl IntoIterator for Outputs {
    type Item = (String, Tensor<'static>);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
