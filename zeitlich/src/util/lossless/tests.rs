use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::json;

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Order {
    #[serde(alias = "title")]
    name: String,
    #[serde(alias = "amount", skip_serializing_if = "crate::util::json::is_default")]
    cents: u32,
    rate: Option<f64>,
    lines: Vec<Line>,
    tags: HashSet<String>,
    #[serde(flatten)]
    address: Address,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Address {
    city: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Line {
    Item { count: u32 },
    Gift {},
}

#[test]
fn a_field_that_is_read_under_any_name_is_not_dropped() {
    for stored in [
        json!({"title": "a", "amount": 5, "city": "Bonn", "tags": ["a", "b", "c"]}),
        json!({"cents": 0, "amount_of_old": null, "notes": [], "extras": {}}),
    ] {
        assert_eq!(parse_whole::<Order>(&stored), parse::<Order>(&stored));
    }
}

#[test]
fn a_field_that_would_be_dropped_is_named() {
    let lines = json!([{"kind": "Gift"}, {"kind": "Item", "count": 1, "colour": "red"}]);
    for (stored, field) in [
        (json!({"title": "a", "paid": false}), "`paid`"),
        (json!({"tags": ["a", "b", "c"], "street": "Main"}), "`street`"),
        (json!({"lines": lines}), "`lines.1.colour`"),
    ] {
        assert!(parse_whole::<Order>(&stored).unwrap_err().contains(field), "{stored}");
    }
}

#[test]
fn what_json_cannot_give_back_is_not_written() {
    let error = write(&Order { rate: Some(f64::NAN), ..Order::default() }).unwrap_err();
    assert_eq!(error, "at `rate`: JSON has no number NaN");
    assert!(write(&vec![f32::INFINITY]).unwrap_err().contains("inf"));
    assert!(write(&BTreeMap::from([((1, 2), 3)])).unwrap_err().contains("key must be a string"));
    assert!(write(&Some(None::<u8>)).unwrap_err().contains("`None`"));
}

#[test]
fn what_is_written_comes_back_from_text_as_it_was() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let rate = f64::from_bits(random.u64(..));
        let order = Order {
            name: random.char(..).to_string(),
            cents: random.u32(..2),
            rate: Some(rate),
            lines: (0..random.u32(..3)).map(|count| Line::Item { count }).collect(),
            tags: (0..random.u8(..5)).map(|it| it.to_string()).collect(),
            address: Address::default(),
        };
        let Ok(json) = write(&order) else {
            assert!(!rate.is_finite());
            continue;
        };
        assert_eq!(parse_whole(&serde_json::from_str(&json.to_string()).unwrap()), Ok(order));
    }
}

#[test]
fn a_field_is_missed_below_an_alias_and_beside_one_of_its_name() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Cart {
        #[serde(alias = "id")]
        number: u32,
        #[serde(alias = "lines")]
        items: Vec<Item>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Item {
        name: String,
    }
    assert!(parse_whole::<Cart>(&json!({"id": 1, "lines": [{"name": "tea"}]})).is_ok());
    let below = json!({"number": 1, "lines": [{"name": "tea", "colour": "green"}]});
    assert!(parse_whole::<Cart>(&below).unwrap_err().contains("`lines.0.colour`"));
    let beside = json!({"id": 1, "items": [{"name": "tea", "id": 2}]});
    assert!(parse_whole::<Cart>(&beside).unwrap_err().contains("`items.0.id`"));
}

#[test]
fn what_would_come_back_as_another_variant_is_not_written() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Who {
        Guest { name: String },
        Member { name: String, id: u32 },
    }
    assert!(write(&Who::Member { name: "Ann".to_owned(), id: 1 }).unwrap_err().contains("`id`"));
    assert!(write(&Some(Value::Null)).is_ok());
}

#[test]
fn a_field_that_is_only_read_is_known_but_not_kept() {
    #[derive(Serialize, Deserialize)]
    struct Caller {
        #[serde(skip_serializing)]
        token: String,
    }
    let given = json!({"token": "t"});
    assert_eq!(parse_known::<Caller>(&given).unwrap().token, "t");
    assert!(parse_whole::<Caller>(&given).is_err());
    assert!(parse_known::<Caller>(&json!({"token": "t", "tennant": "x"})).is_err());
}
