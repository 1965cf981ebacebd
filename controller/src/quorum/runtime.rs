//! openraft's runtime, on the host. What tokio would leave to chance comes from the host instead:
//! which tasks a kill ends, election timeouts, and the order in which watchers wake.

use std::future::Future;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use openraft_rt::watch::{RecvError, SendError};
use openraft_rt::{AsyncRuntime, Watch, WatchReceiver, WatchSender};
use openraft_rt_tokio::TokioRuntime;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tercet_host::Host;
use tokio::sync::{Notify, watch};

#[derive(Debug)]
pub struct HostRuntime(TokioRuntime);

fn host() -> Host {
    Host::current().expect("a controller runs in its host's tasks")
}

impl AsyncRuntime for HostRuntime {
    type JoinError = <TokioRuntime as AsyncRuntime>::JoinError;
    type JoinHandle<T: Send + 'static> = tercet_host::JoinHandle<T>;
    type Sleep = <TokioRuntime as AsyncRuntime>::Sleep;
    type Instant = <TokioRuntime as AsyncRuntime>::Instant;
    type TimeoutError = <TokioRuntime as AsyncRuntime>::TimeoutError;
    type Timeout<R, T: Future<Output = R> + Send> = <TokioRuntime as AsyncRuntime>::Timeout<R, T>;
    type ThreadLocalRng = ChaCha8Rng;
    type Mpsc = <TokioRuntime as AsyncRuntime>::Mpsc;
    type Watch = OrderedWatch;
    type Oneshot = <TokioRuntime as AsyncRuntime>::Oneshot;
    type Mutex<T: Send + 'static> = <TokioRuntime as AsyncRuntime>::Mutex<T>;

    fn spawn<T: Future<Output: Send + 'static> + Send + 'static>(future: T) -> Self::JoinHandle<T::Output> {
        host().spawn(future)
    }

    fn sleep(duration: Duration) -> Self::Sleep {
        TokioRuntime::sleep(duration)
    }

    fn sleep_until(deadline: Self::Instant) -> Self::Sleep {
        TokioRuntime::sleep_until(deadline)
    }

    fn timeout<R, F: Future<Output = R> + Send>(duration: Duration, future: F) -> Self::Timeout<R, F> {
        TokioRuntime::timeout(duration, future)
    }

    fn timeout_at<R, F: Future<Output = R> + Send>(deadline: Self::Instant, future: F) -> Self::Timeout<R, F> {
        TokioRuntime::timeout_at(deadline, future)
    }

    fn is_panic(error: &Self::JoinError) -> bool {
        error.is_panic()
    }

    fn thread_rng() -> ChaCha8Rng {
        ChaCha8Rng::from_seed(host().random_bytes())
    }

    fn new(threads: usize) -> Self {
        Self(TokioRuntime::new(threads))
    }

    fn block_on<F: Future<Output = T>, T>(&mut self, future: F) -> T {
        self.0.block_on(future)
    }

    async fn spawn_blocking<F: FnOnce() -> T + Send + 'static, T: Send + 'static>(work: F) -> io::Result<T> {
        Ok(host().unblock(work).await)
    }
}

/// tokio's `watch` holds the value, and one `Notify` wakes the receivers in the order they waited.
pub struct OrderedWatch;

pub struct Sender<T> {
    value: watch::Sender<T>,
    /// After `value`, so that receivers woken by a drop find the channel closed.
    changed: NotifyOnDrop,
}

pub struct Receiver<T> {
    value: watch::Receiver<T>,
    changed: Arc<Notify>,
}

#[derive(Clone)]
struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_waiters();
    }
}

impl Watch for OrderedWatch {
    type Sender<T: Send + Sync> = Sender<T>;
    type Receiver<T: Send + Sync> = Receiver<T>;
    type Ref<'a, T: Send + 'a> = watch::Ref<'a, T>;

    fn channel<T: Send + Sync>(initial: T) -> (Sender<T>, Receiver<T>) {
        let ((sender, receiver), changed) = (watch::channel(initial), Arc::new(Notify::new()));
        (Sender { value: sender, changed: NotifyOnDrop(changed.clone()) }, Receiver { value: receiver, changed })
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), changed: self.changed.clone() }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), changed: self.changed.clone() }
    }
}

impl<T: Send + Sync> WatchSender<OrderedWatch, T> for Sender<T> {
    fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.value.send(value).map_err(|error| SendError(error.0))?;
        self.changed.0.notify_waiters();
        Ok(())
    }

    fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let modified = self.value.send_if_modified(modify);
        if modified {
            self.changed.0.notify_waiters();
        }
        modified
    }

    fn borrow_watched(&self) -> watch::Ref<'_, T> {
        self.value.borrow()
    }

    fn subscribe(&self) -> Receiver<T> {
        Receiver { value: self.value.subscribe(), changed: self.changed.0.clone() }
    }
}

impl<T: Send + Sync> WatchReceiver<OrderedWatch, T> for Receiver<T> {
    async fn changed(&mut self) -> Result<(), RecvError> {
        loop {
            let notified = self.changed.notified();
            let closed = self.value.has_changed().is_err();
            if self.value.borrow_and_update().has_changed() {
                return Ok(());
            }
            if closed {
                return Err(RecvError(()));
            }
            notified.await;
        }
    }

    fn borrow_watched(&self) -> watch::Ref<'_, T> {
        self.value.borrow()
    }

    fn borrow_and_update(&mut self) -> watch::Ref<'_, T> {
        self.value.borrow_and_update()
    }
}
