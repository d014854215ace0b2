//! SUBSCRIBE and UNSUBSCRIBE. One with many filters is served over several turns.

use super::link::{Link, Phase};
use super::outbound::Awaited;
use super::{Mqtt, listener};
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::{Decoded, Filters, Frame, kind};
use crate::types::ids::ConnectionId;

/// A packet of no more filters than this is served at once, so that no retained message comes ahead
/// of its SUBACK.
const SERVED_AT_ONCE: usize = 16;

/// A packet of which some filters are left.
#[derive(Debug)]
pub(super) struct Unfinished {
    first: u8,
    pub body: Vec<u8>,
    progress: Progress,
}

#[derive(Clone, Copy, Debug)]
struct Progress {
    /// How many filters have been served.
    served: usize,
    /// How many bytes at the packet's end are still to be.
    left: usize,
}

/// Serves a packet, or as much of it as the time slice allows.
pub(super) fn begin<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    frame: Frame<'_>,
) -> Decoded<()> {
    let progress = serve(kernel, on, frame, Progress { served: 0, left: usize::MAX })?;
    if progress.left > 0 {
        put_off(kernel, on, Unfinished { first: frame.first, body: frame.body.to_vec(), progress });
    }
    Ok(())
}

/// Goes on with the packet that the last slice has left, if there is one.
pub(super) fn resume<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId) -> Decoded<()> {
    let link = &mut kernel.feature::<Mqtt>().links[on];
    let rare = link.rare.as_mut().filter(|_| link.phase == Phase::Open);
    let Some(packet) = rare.and_then(|rare| rare.unfinished.take()) else { return Ok(()) };
    let frame = Frame { first: packet.first, body: &packet.body, is_padded: false };
    let progress = serve(kernel, on, frame, packet.progress)?;
    if progress.left > 0 {
        put_off(kernel, on, Unfinished { progress, ..packet });
    }
    Ok(())
}

fn put_off<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, packet: Unfinished) {
    let (now, mqtt) = (kernel.now(), kernel.feature::<Mqtt>());
    if mqtt.links[on].phase.is_connected() {
        mqtt.links[on].rare().unfinished = Some(packet);
        mqtt.yield_turn(on, now);
    }
}

/// Serves the filters of a packet that are left, until the time slice is over.
#[inline(never)]
fn serve<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    frame: Frame<'_>,
    Progress { mut served, left }: Progress,
) -> Decoded<Progress> {
    let Link { version, is_bridge, .. } = kernel.feature::<Mqtt>().links[on];
    let mut filters = Filters::decode(frame, version)?;
    filters.rest = &filters.rest[filters.rest.len().saturating_sub(left)..];
    let id = filters.id.get();
    let tag = |answer, rest: &[u8]| Awaited { answer, id, is_last: rest.is_empty() }.into();
    for in_slice in 1.. {
        served += 1;
        if frame.first == kind::SUBSCRIBE {
            let (name, mut options) = filters.next_to_add()?;
            if is_bridge {
                (options.no_local, options.retain_as_published) =
                    (!name.starts_with("$share/"), true);
            }
            options.qos = listener::grant(kernel, on, options.qos);
            let name = listener::mount(kernel, on, name);
            let subscription = (tag(kind::SUBACK, filters.rest), &*name, options);
            kernel.subscribe_one(on, &filters.keys, subscription, served);
        } else {
            let name = listener::mount(kernel, on, filters.next_to_drop()?);
            kernel.unsubscribe(on, tag(kind::UNSUBACK, filters.rest), &name);
        }
        if filters.rest.is_empty() || in_slice >= SERVED_AT_ONCE && kernel.must_yield() {
            break;
        }
    }
    kernel.settle();
    Ok(Progress { served, left: filters.rest.len() })
}
