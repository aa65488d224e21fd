//! A fix that pins a wheel is of no use unless that wheel was published.

use std::process::Command;

use cudatrace_core::catalog;
use itertools::Itertools;

use crate::support::inputs::python;
use crate::support::repository;

#[test]
#[ignore = "needs the real inputs"]
fn every_wheel_that_a_fix_can_name_is_on_the_index() {
    let table = std::fs::read_to_string(repository("core/data/sonames.csv")).unwrap();
    let sonames =
        table.split([',', '\n']).filter(|cell| catalog::is_cuda(cell) && cell.contains(".so"));
    let releases =
        (10..=13).cartesian_product(0..=9).map(|(major, minor)| format!("{major}.{minor}"));
    let wheels = sonames
        .cartesian_product(releases.collect_vec())
        .filter_map(|(name, cuda)| catalog::package(name, cuda.parse().unwrap())?.wheel);
    let pins = wheels.map(|wheel| (wheel.name, wheel.pin)).unique().into_group_map();
    assert!(pins.len() > 40);
    let mut absent = Vec::new();
    for (name, pins) in pins {
        let mut pip = Command::new(python("python311"));
        let listing = pip.args(["-m", "pip", "index", "versions", name]).output().unwrap().stdout;
        let listing = String::from_utf8(listing).unwrap();
        let is_listed = |pin: &String| listing.contains(&pin.replace("==", " ").replace('*', ""));
        absent.extend(pins.iter().filter(|pin| !is_listed(pin)).map(|pin| format!("{name}{pin}")));
    }
    assert_eq!(absent, [""; 0]);
}
