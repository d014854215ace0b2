//! The example `stocks`: its product, and its program.

use brokersmith_runtime::client::QoS;
use brokersmith_tests::{Broker, Process, products};
use stocks::StockQuote;

use super::{assert_says, connect};

#[test]
fn the_market_the_broker_and_the_bank_trade() {
    let broker = Broker::start("stocks", &[]);
    let mut trade = products::cargo();
    trade.args(["run", "--quiet", "--package", "stocks", "--example", "trade", "--"]);
    let mut trade = Process::spawn(trade.arg(broker.address.to_string()));
    let outcome = trade.wait_at_most(products::BUILD_PATIENCE).expect("it ends");
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let story = [
        "broker: Telco Mobiles is down to 95",
        "market: broker asks for 10 of Telco Mobiles at 90",
        "bank: buying for broker at 85",
        "market: bank asks for 10 of Telco Mobiles at 85",
    ];
    assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), story);
}

#[tokio::test]
async fn its_broker_refuses_what_does_not_fit_a_type() {
    let broker = Broker::start("stocks", &[]);
    let client = connect(&broker).await;
    let misfit = r#"{"company": "Acme", "price": 1, "amount": "many", "time": 0}"#;
    assert_says(client.publish(StockQuote::TOPIC, misfit).qos(QoS::AtLeastOnce).await, "amount");
    assert_says(client.subscribe(StockQuote::TOPIC).filter("colour = 'red'").await, "colour");
}
