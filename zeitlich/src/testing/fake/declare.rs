/// Declares a provider for tests, with exactly the listed capabilities.
///
/// Its sandboxes are those of [`InMemory`](crate::sandbox::InMemory), with files and command
/// execution, and it accepts the options `env` and `metadata`. The struct is `Clone` and `Default`,
/// has a `new()`, and dereferences to [`Fake`](crate::testing::Fake), which records its calls, lists
/// what is alive and makes it fail.
///
/// It is strict: if it has `resume`, `get` refuses a paused sandbox; otherwise `get` wakes it.
///
/// Attributes and a visibility may precede the name. `features = [...]` may follow `caps`, for a
/// fake that stands in for a persistent provider.
///
/// ```
/// use zeitlich::sandbox::{SandboxError, SandboxManager, SandboxOptions};
/// use zeitlich::testing::{Operation, fake_provider};
///
/// fake_provider!(Lab, caps = [pause, resume]);
///
/// # #[tokio::main] async fn main() {
/// let lab = Lab::new();
/// lab.fail_after(Operation::Create, 1, SandboxError::transient("the answer was lost"));
///
/// assert!(SandboxManager::new(lab.clone()).create(SandboxOptions::new()).await.is_err());
/// assert_eq!(lab.calls(), [Operation::Create]);
/// assert_eq!(lab.sandboxes().len(), 1);
/// # }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __fake_provider {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, caps = [$($capability:ident),* $(,)?] $(,)?) => {
        $crate::testing::fake_provider! {
            $(#[$attribute])* $visibility $name, caps = [$($capability),*], features = [files, exec]
        }
    };
    (
        $(#[$attribute:meta])* $visibility:vis $name:ident,
        caps = [$($capability:ident),* $(,)?],
        features = [$($feature:ident),* $(,)?] $(,)?
    ) => {
        #[$crate::sandbox_provider(crate = $crate, caps = [$($capability),*], features = [$($feature),*])]
        $(#[$attribute])*
        #[derive(::core::clone::Clone, ::core::fmt::Debug)]
        $visibility struct $name($crate::testing::Fake);

        impl $name {
            /// A provider with no sandboxes and no calls yet.
            $visibility fn new() -> Self {
                Self($crate::__private::fake::declared($crate::__private::ProviderInfo::of::<Self>()))
            }
        }

        impl ::core::default::Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl ::core::ops::Deref for $name {
            type Target = $crate::testing::Fake;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl $crate::sandbox::SandboxProvider for $name {
            $crate::__fake_provider!(@operation create(request: SandboxRequest) -> $crate::sandbox::Sandbox);
            $crate::__fake_provider!(@operation get(id: SandboxId) -> $crate::sandbox::Sandbox);
            $crate::__fake_provider!(@operation destroy(id: SandboxId) -> ());

            fn supports(&self, option: $crate::sandbox::OptionName<'_>) -> bool {
                ::core::matches!(
                    option,
                    $crate::sandbox::OptionName::Env | $crate::sandbox::OptionName::Metadata
                )
            }
        }

        $($crate::__fake_provider!(@capability $name, $capability);)*
    };
    (@capability $name:ident, pause) => {
        impl $crate::sandbox::Pause for $name {
            async fn pause(
                &self,
                id: &$crate::SandboxId,
                _: ::core::option::Option<::core::time::Duration>,
            ) -> ::core::result::Result<(), $crate::sandbox::SandboxError> {
                $crate::__private::fake::pause(self, id).await
            }
        }
    };
    (@capability $name:ident, resume) => {
        impl $crate::sandbox::Resume for $name {
            $crate::__fake_provider!(@operation resume(id: SandboxId) -> ());
        }
    };
    (@capability $name:ident, snapshot) => {
        impl $crate::sandbox::Snapshot for $name {
            $crate::__fake_provider!(
                @operation snapshot(id: SandboxId, request: SandboxRequest)
                -> $crate::sandbox::SandboxSnapshot
            );
            $crate::__fake_provider!(
                @operation delete_snapshot(snapshot: SandboxSnapshot) -> ()
            );
        }
    };
    (@capability $name:ident, restore) => {
        impl $crate::sandbox::Restore for $name {
            $crate::__fake_provider!(
                @operation restore(snapshot: SandboxSnapshot, request: SandboxRequest)
                -> $crate::sandbox::Sandbox
            );
        }
    };
    (@capability $name:ident, fork) => {
        impl $crate::sandbox::Fork for $name {
            $crate::__fake_provider!(
                @operation fork(source: SandboxId, request: SandboxRequest)
                -> $crate::sandbox::Sandbox
            );
        }
    };
    // `#[sandbox_provider]` reports a misspelt word, and then demands no impl.
    (@capability $name:ident, $misspelt:ident) => {};
    (@operation $method:ident($($argument:ident: $type:ident),*) -> $value:ty) => {
        async fn $method(&self, $($argument: &$crate::__fake_provider!(@type $type)),*)
        -> ::core::result::Result<$value, $crate::sandbox::SandboxError> {
            $crate::__private::fake::$method(self, $($argument),*).await
        }
    };
    (@type SandboxId) => { $crate::SandboxId };
    (@type $type:ident) => { $crate::sandbox::$type };
}
