//! A market, a stockbroker and a bank, which know the event types and nothing of one another.
//!
//! ```sh
//! cargo run -- run products/stocks.toml
//! cargo run -p stocks --example trade -- 127.0.0.1:1883
//! ```

use brokersmith_runtime::client::{Client, Error, Options, QoS, Subscription};
use brokersmith_runtime::filter;
use stocks::{MarketPrice, SpotPrice, StockEvent, StockQuote, StockRequest};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:1883".to_owned());
    let join = |name| Client::connect(&address, Options::new().client_id(name));
    let (exchange, desk, vault) =
        (join("market").await?, join("broker").await?, join("bank").await?);

    // All subscribe before the market opens.
    let requests = exchange.subscribe_to::<StockRequest>().await?;
    let limit = 100.0;
    let cheap = filter!(|q: StockQuote| q.company == "Telco Mobiles" && q.cheaper(limit));
    let cheap_quotes = desk.subscribe_where(cheap).await?;
    let everything = vault.subscribe(format!("{}/#", StockEvent::TOPIC)).await?;

    tokio::try_join!(
        market(&exchange, requests),
        broker(&desk, cheap_quotes),
        bank(&vault, everything)
    )?;
    tokio::try_join!(exchange.disconnect(), desk.disconnect(), vault.disconnect())?;
    Ok(())
}

/// Quotes, and hears requests of both kinds.
async fn market(client: &Client, mut requests: Subscription<StockRequest>) -> Result<(), Error> {
    let morning = [("Telco Mobiles", 120.0), ("Acme", 50.0), ("Telco Mobiles", 95.0)];
    let afternoon = [("Telco Mobiles", 92.0), ("Telco Mobiles", 85.0)];
    for (time, prices) in [(0, &morning[..]), (14_400, &afternoon[..])] {
        for &(company, price) in prices {
            let quote = StockQuote::new(StockEvent::new(company, price, 1000), time);
            client.publish_event(&quote).qos(QoS::AtLeastOnce).await?;
        }
        let request = requests.next().await.ok_or(Error::Closed)??;
        let (buyer, amount, price) = (request.buyer(), request.amount(), request.price());
        println!("market: {buyer} asks for {amount} of {} at {price}", request.company);
    }
    Ok(())
}

/// Waits for a cheap quote, and then leaves a request for a cheaper one.
async fn broker(client: &Client, mut quotes: Subscription<StockQuote>) -> Result<(), Error> {
    let quote = quotes.next().await.ok_or(Error::Closed)??;
    println!("broker: {} is down to {}", quote.company, quote.price());
    quotes.deactivate().await?;
    let wanted = StockEvent::new(&quote.company, 90.0, 10);
    client.publish_event(&MarketPrice::new(wanted, "broker", 28_800)).qos(QoS::AtLeastOnce).await
}

/// Hears every event in one order, and buys on the spot when a quote meets a waiting request.
async fn bank(client: &Client, mut events: Subscription) -> Result<(), Error> {
    let mut waiting: Vec<MarketPrice> = Vec::new();
    loop {
        let event = events.next().await.ok_or(Error::Closed)??;
        if event.topic() == MarketPrice::TOPIC {
            waiting.push(event.json()?);
        } else if event.topic() == StockQuote::TOPIC {
            let quote: StockQuote = event.json()?;
            if let Some(request) = waiting.iter().find(|request| request.is_met_by(&quote)) {
                println!("bank: buying for {} at {}", request.buyer(), quote.price());
                let stock = StockEvent::new(&quote.company, quote.price(), request.amount());
                return client
                    .publish_event(&SpotPrice::new(stock, "bank"))
                    .qos(QoS::AtLeastOnce)
                    .await;
            }
        }
    }
}
