//! `cudatrace libs`.

use itertools::Itertools;

use crate::support::Sandbox;

#[test]
fn every_copy_is_listed_by_its_real_soname_with_its_version_and_owner() {
    let sandbox = Sandbox::with(
        r#"
        venv env; nvidia nvidia-cudnn-cu12 9.1.0.70 cudnn libcudnn.so.9
        empty conda/lib/libcublas.so.11; mv conda/lib/libcublas.so.11{,.11.3.6}; ln -s libcublas.so.11.11.3.6 conda/lib/libcublas.so.11
        mkdir conda/conda-meta
        echo '{"name": "cudatoolkit", "version": "11.8.0", "files": ["lib/libcublas.so.11.11.3.6"]}' > conda/conda-meta/cudatoolkit-11.8.0-0.json
        empty cuda/lib64/libcudart.so.12; mv cuda/lib64/libcudart.so.{12,12.4.127}; ln -s libcudart.so.12.4.127 cuda/lib64/libcudart.so.11.0
        empty cuda/lib64/libcurl.so.4; empty cuda/lib64/libcups.so.2
        empty driver/libcuda.so.1; mv driver/libcuda.so.{1,550.54.15}; ln -s libcuda.so.550.54.15 driver/libcuda.so.1
        "#,
    );
    let variables = "CONDA_PREFIX=$PWD/conda CUDA_HOME=$PWD/cuda LD_LIBRARY_PATH=$PWD/driver";
    let listed = |arguments: &str| {
        let report =
            sandbox.report(&format!("{variables} cudatrace libs --python env {arguments}")).report;
        let ours =
            report.libraries.into_iter().filter(|library| library.path.starts_with(sandbox.root()));
        ours.map(|it| format!("{} {} {}", it.soname, it.version.unwrap(), it.owner)).collect_vec()
    };
    let toolkit = format!("libcudart.so.12 12.4.127 toolkit {}", sandbox.path("cuda"));
    let cudnn = "libcudnn.so.9 9.1.0.70 pip nvidia-cudnn-cu12";
    assert_eq!(
        listed(""),
        [
            "libcublas.so.11 11.11.3.6 conda cudatoolkit",
            "libcuda.so.1 550.54.15 driver",
            &toolkit,
            cudnn
        ]
    );
    assert_eq!(listed("cuDNN"), [cudnn]);
    assert_eq!(listed("'libcu*.9'"), [cudnn]);
}

#[test]
fn a_python_that_is_none_is_refused() {
    assert_eq!(
        Sandbox::new().text("cudatrace libs --python /bin/sh; echo $?"),
        "cudatrace: /bin/sh is not a Python interpreter or environment\n2\n"
    );
}
