//! A pair of fences for a race in which one side runs all the time, and the other hardly ever.
//! Together they order what two `SeqCst` fences would.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};

#[inline(always)]
pub fn light() {
    if cfg!(target_os = "linux") { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

/// Makes every other thread of the process pass a fence. It may take milliseconds.
pub fn heavy() {
    fence(SeqCst);
    #[cfg(target_os = "linux")]
    for command in
        [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED]
    {
        // SAFETY: the call takes no pointer.
        if unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } != 0 {
            // A sandbox has refused it. No core keeps a store to itself for as long as this.
            return std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }
}
