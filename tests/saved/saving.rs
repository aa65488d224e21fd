//! What `--save` leaves behind, and that it opens again.

use serde_json::Value;

use super::{sandbox, words};
use crate::support::repository;

#[test]
fn each_launcher_gives_its_rank_and_ranks_do_not_fill_the_terminal() {
    let sandbox = sandbox();
    for (variables, rank) in [
        (
            "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2",
            Some(3),
        ),
        ("PMI_RANK=4 PMI_SIZE=8", Some(4)),
        ("SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8", Some(5)),
        ("RANK=6 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", Some(6)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", None),
    ] {
        for command in
            ["run --save out ./app libnccl.so.2", "doctor --save out", "smoke --save out"]
        {
            let text = sandbox
                .text(&format!("rm -rf out; {variables} cudatrace {command} | grep -v '^libnccl'"));
            assert_eq!(text.contains("error["), rank.is_none(), "{command}: {text}");
            assert_eq!(sandbox.report("cudatrace report out/*.json").report.rank, rank);
            assert!(rank.is_none_or(|rank| {
                sandbox.text("ls -A out").contains(&format!("-rank{rank}-pid"))
            }));
        }
    }
}

#[test]
fn a_job_that_is_killed_leaves_a_usable_report_marked_as_unfinished() {
    let sandbox = sandbox();
    sandbox.shell(
        "cudatrace --save out sh -c './app libnccl.so.2; exec sleep 100' &
        for try in $(seq 600); do grep -qs not-installed out/*.json && break; sleep 0.1; done; kill -KILL $!",
    );
    let outcome = sandbox.report("cudatrace report out").expect(&["not-installed"]);
    assert!(
        !outcome.report.finished && words(&sandbox, "cudatrace report out").contains("unfinished")
    );
}

#[test]
fn a_folder_that_cannot_be_written_costs_no_run_and_a_failed_start_leaves_no_file() {
    let text = sandbox().text(
        "cudatrace --save app/out touch ran; echo $?; cudatrace --save out ./absent; ls ran out",
    );
    assert!(text.contains("cannot write the report") && text.contains("\n2\n"), "{text}");
    assert!(text.contains("cannot access 'ran'") && text.ends_with("out:\n"), "{text}");
}

/// Whether `new` has all that `old` has.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => {
            old.iter().all(|(key, value)| new.get(key).is_some_and(|new| keeps(value, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn the_reports_of_every_released_schema_open_whole() {
    let sandbox = sandbox();
    let files: Vec<_> = repository("fixtures/reports")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let shown = |format: &str| {
            sandbox.text(&format!("cudatrace report --format {format} {}", file.display()))
        };
        let saved: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        assert!(
            keeps(&saved, &serde_json::from_str(&shown("json")).unwrap()),
            "{}",
            file.display()
        );
        let code = saved["findings"][0]["code"].as_str().unwrap();
        assert!(["text", "markdown", "html"].map(shown).iter().all(|page| page.contains(code)));
    }
}

#[test]
fn a_file_opens_as_saved_with_more_fields_and_not_with_a_newer_schema() {
    let sandbox = sandbox();
    let sound = sandbox.report("cudatrace ./app libnccl.so.2").report;
    let text = std::fs::read_to_string(sandbox.path("report.json")).unwrap();
    let wider = format!(
        "\u{feff}{}",
        text.replace("{\n", "{\"future\": \"x\",\r\n")
            .replace("\"environment\": {\"future\": \"x\",", "\"environment\": {")
    );
    for bytes in
        [wider.clone().into_bytes(), wider.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        std::fs::write(sandbox.path("saved.json"), bytes).unwrap();
        assert_eq!(sandbox.report("cudatrace report saved.json").report, sound);
    }
    sandbox.build(r#"echo '{"schema": 2, "all": "new"}' > new.json"#);
    assert!(
        words(&sandbox, "cudatrace report new.json; echo $?")
            .ends_with("has schema 2, and this cudatrace reads up to schema 1; upgrade it 2")
    );
}
