//! Fixed-size collections, which keep states cheap to copy and hash.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU32;

/// A list of at most `N` items, stored inline. It is `Copy` if its items are.
///
/// Spare places hold `T::default()`. They are never compared, hashed or shown, so which value an
/// item's default is does not matter.
pub type List<T, const N: usize> = tinyvec::ArrayVec<[T; N]>;

/// Takes the first item out of `list`.
pub fn pop_front<T: Default, const N: usize>(list: &mut List<T, N>) -> Option<T> {
    (!list.is_empty()).then(|| list.remove(0))
}

/// A set of items that are numbered below 32.
#[derive(PartialEq, Eq, Hash, Clone, Copy)]
pub struct Set<T>(u32, PhantomData<T>);

impl<T: Copy + From<u8> + Into<u8>> Set<T> {
    fn bit(item: T) -> u32 {
        1 << item.into()
    }

    /// Adds `item`, and returns whether it is new.
    pub fn insert(&mut self, item: T) -> bool {
        let new = !self.contains(item);
        self.0 |= Self::bit(item);
        new
    }

    /// Takes `item` out.
    pub fn remove(&mut self, item: T) {
        self.0 &= !Self::bit(item);
    }

    /// Whether `item` is in the set.
    pub fn contains(self, item: T) -> bool {
        self.0 & Self::bit(item) != 0
    }

    /// Whether every item is in `other` too.
    pub fn is_subset(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    /// The items of either.
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0, PhantomData)
    }

    /// The items that are not in `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0, PhantomData)
    }

    /// The number of items.
    pub fn len(self) -> u8 {
        self.0.count_ones() as u8
    }

    /// Whether there is no item.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The items in ascending order.
    pub fn iter(self) -> impl Iterator<Item = T> + Clone {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let lowest = NonZeroU32::new(left)?.trailing_zeros();
            left &= left - 1;
            Some(T::from(lowest as u8))
        })
    }
}

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<T: Copy + From<u8> + Into<u8>> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let bits = items.into_iter().fold(0, |bits, item| bits | Self::bit(item));
        Self(bits, PhantomData)
    }
}

impl<T: Copy + From<u8> + Into<u8> + fmt::Debug> fmt::Debug for Set<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl<T: Copy + From<u8> + Into<u8> + fmt::Display> fmt::Display for Set<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&in_words(self.iter()))
    }
}

/// "none", "a", "a and b", "a, b and c".
pub fn in_words(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.as_slice() {
        [] => "none".into(),
        [one] => one.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// Declares a one-byte identifier that can be a member of a [`Set`]. Give it a `Display`, which
/// is its `Debug` text too.
#[macro_export]
macro_rules! small_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u8);

        impl $name {
            /// Its place in an array.
            pub fn index(self) -> usize {
                self.0.into()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl From<u8> for $name {
            fn from(number: u8) -> Self {
                Self(number)
            }
        }

        impl From<$name> for u8 {
            fn from(id: $name) -> Self {
                id.0
            }
        }
    };
}
