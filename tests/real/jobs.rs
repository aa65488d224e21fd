//! Real launchers, on loopback, and a diff of real runs.

use super::{old_nvjitlink, with_driver};
use crate::support::Sandbox;
use crate::support::inputs::{input, python};

fn verdict(sandbox: &Sandbox, line: &str) -> String {
    sandbox.report(line).report.comparison.unwrap().verdict().unwrap()
}

#[test]
#[ignore = "needs Open MPI"]
fn open_mpi_has_its_odd_rank_named_in_both_placements() {
    let sandbox = Sandbox::with("opener app; empty good/libnccl.so.2");
    let mpirun = "mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca btl self -n 8";
    let rank = "sh -c '[ $OMPI_COMM_WORLD_RANK = 5 ] || export LD_LIBRARY_PATH=$PWD/good; \"$@\" || true' rank";
    sandbox.build(&format!("{mpirun} {rank} cudatrace run --save inner ./app libnccl.so.2"));
    sandbox.build(&format!("cudatrace --save outer {mpirun} {rank} ./app libnccl.so.2"));
    for folder in ["inner", "outer"] {
        let verdict = verdict(&sandbox, &format!("cudatrace report {folder}"));
        assert!(verdict.starts_with("rank 5 on "), "{verdict}");
        assert!(
            verdict
                .contains("from the other 7: libnccl.so.2 is missing; its LD_LIBRARY_PATH lacks"),
            "{verdict}"
        );
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn torchrun_has_its_odd_worker_named() {
    let sandbox = with_driver();
    let worker = format!(
        "[ $RANK = 1 ] && LD_LIBRARY_PATH={}:$LD_LIBRARY_PATH; {} -c 'import torch' || true",
        old_nvjitlink(),
        python("torch-2.5.1")
    );
    std::fs::write(sandbox.path("worker.sh"), worker).unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let torchrun = format!(
        "{} --master-addr 127.0.0.1 --master-port {port} --nproc-per-node 2",
        input("torch-2.5.1/bin/torchrun")
    );
    let verdict = verdict(
        &sandbox,
        &format!("LD_LIBRARY_PATH=$PWD/driver cudatrace {torchrun} --no-python sh worker.sh"),
    );
    assert!(
        verdict.starts_with("rank 1 on ") && verdict.contains(": libnvJitLink.so.12 ("),
        "{verdict}"
    );
}

#[test]
#[ignore = "needs the real inputs"]
fn a_diff_of_torch_leads_with_nvjitlink_and_the_path_entry() {
    let (sandbox, python, entry) = (Sandbox::new(), python("torch-2.5.1"), old_nvjitlink());
    sandbox.shell(&format!(
        "cudatrace --save healthy {python} -c 'import torch'; LD_LIBRARY_PATH={entry} cudatrace --save shadowed {python} -c 'import torch'"
    ));
    let verdict = verdict(&sandbox, "cudatrace diff healthy shadowed");
    assert!(
        verdict.starts_with("shadowed differs from healthy: libnvJitLink.so.12 ("),
        "{verdict}"
    );
    assert!(verdict.ends_with(&format!("; its LD_LIBRARY_PATH adds {entry}.")), "{verdict}");
}
