//! `since`.

use super::proxy::Mode;
use super::reconnecting::{behind_proxy, cut, eager};
use super::{next, soon};
use crate::history::{Site, publish};

#[tokio::test]
async fn a_stream_goes_on_after_its_last_offset_when_the_session_is_gone() {
    let broker = Site::new().start(&[]);
    publish(&broker, "t/n", 0..100);
    let (client, proxy) = behind_proxy(&broker, eager()).await;
    let mut stream = soon(client.subscribe("t/#").since("1h").buffer(4)).await.unwrap();
    assert!(stream.warning().unwrap().contains("before the oldest event"));
    let mut last_offset = None;
    for number in 0..200 {
        if number == 50 {
            cut(&client, &proxy).await;
            publish(&broker, "t/n", 100..200);
            proxy.set(Mode::Open);
        }
        let event = next(&mut stream).await.unwrap();
        assert_eq!(event.json::<u32>().unwrap(), number);
        assert!(event.offset() > last_offset);
        last_offset = event.offset();
    }
}
