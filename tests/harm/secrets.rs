//! A marker is planted as a secret in each kind of input, and looked for in all that comes out.

use crate::support::Sandbox;
use crate::support::server::{Answer, Server};

const MARKER: &str = "Zq7marker4Xw";

/// `$S` is the marker, and `$HOST` a server that refuses everything.
const INPUTS: &str = r#"
    venv env; opener main; touch train; mkdir bin
    put bin/uv '#!/bin/sh' 'echo "error: cannot use $(cat) $PIP_INDEX_URL with $DEPLOY_TOKEN" >&2; exit 1'; chmod +x bin/uv
    put included.txt "-r http://user:$S@$HOST/base.txt"
    put source.txt "-e git+https://oauth2:$S@$HOST/x.git" "x @ git+https://$S@$HOST/x.git@v1"
    put index.txt "--index-url https://user:a/$S@$HOST/simple" app
    put pylock.toml 'lock-version = "1.0"' '[[packages]]' 'name = "a"' "wheels = [{url = 'http://u:$S@$HOST/a-1-py3-none-any.whl?sig=$S'}]"
    put pylock.bad.toml 'lock-version = "1.0"' "packages = 'https://u:$S@$HOST/'"
    put damaged.json "{\"schema\": \"https://u:$S@$HOST/\"}"
    sed "s|\"summary\": \"|&--token $S |" $FIXTURES/reports/schema-1-run.json > old.json
    package app 1 "Requires-Dist: dep @ https://u:$S@$HOST/dep-1-py3-none-any.whl"
    empty app-1/app/_a.so -DNAMES='"libcudnn.so.9"'
"#;

const COMMANDS: &[&str] = &[
    "$SCAN git+https://oauth2:$S@$HOST/x.git",
    "$SCAN \"http://user:$S@$HOST/a-1-py3-none-any.whl?X-Amz-Signature=$S\"",
    "$SCAN http://user:a/$S@$HOST/a-1-py3-none-any.whl",
    "$SCAN http://user:a#$S@$HOST/a-1-py3-none-any.whl",
    "$SCAN \"a @ http://user:$S@$HOST/a-1-py3-none-any.whl\"",
    "$SCAN -r http://user:$S@$HOST/base.txt",
    "$SCAN -r included.txt -r source.txt",
    "$SCAN -r index.txt",
    "$SCAN pylock.toml pylock.bad.toml",
    "$SCAN app-1.whl",
    "PIP_INDEX_URL=http://user:$S@$HOST/simple DEPLOY_TOKEN=$S $SCAN app",
    "PIP_PROXY=http://user:$S@$HOST $SCAN http://$HOST/a-1-py3-none-any.whl",
    "$CT scan --driver https://user:$S@$HOST/ app",
    "$CT explain \"https://user:$S@$HOST/job.log?sig=$S\"",
    "$CT report https://user:$S@$HOST/r.json damaged.json old.json",
    "$CT diff old.json $FIXTURES/reports/schema-1-run.json",
    "$CT compat HF_TOKEN=$S",
    "$CT libs --python env https://user:$S@$HOST/",
    "LD_LIBRARY_PATH=https://user:$S@$HOST/ $CT doctor --save saved --python env",
    "WANDB_KEY=$S bash -c \"$CT doctor --pid \\$\\$; :\" --token $S",
    "$CT HF_TOKEN=$S python train.py",
    "$CT ANY=$S python train.py",
    "$CT --token=$S python train.py",
    "API_KEY=$S $CT --save saved env/bin/python train -m $S --password $S > /dev/null",
    "CUDA_HOME=https://user:$S@$HOST/ $CT --save saved ./main libcudnn.so.8 > /dev/null",
];

const LOG_LINES: &[&str] = &[
    "subprocess.CalledProcessError: Command '['train', '--password', '$S']' returned non-zero exit status 1.",
    "subprocess.CalledProcessError: Command '['mysql', '-p$S']' returned non-zero exit status 1.",
    "RuntimeError: train --token $S failed",
    "ValueError: bad WANDB_KEY=$S",
    "ValueError: bad ANYTHING=$S",
    "RuntimeError: Authorization: Basic $S",
    "RuntimeError: sent X-Api-Key: $S",
    "RuntimeError: sent {'x': '$S'}",
    "RuntimeError: https://u:a/$S@h/",
    "OSError: hf_${S}abcdefghijklmnop is not valid",
    "ImportError: https://u:$S@h/libcudnn.so.8: cannot open shared object file",
    "could not select device driver --token $S with capabilities: [[gpu]]",
];

fn shows_no_marker(commands: impl Iterator<Item = String>) {
    let sandbox = Sandbox::new();
    let server = Server::start(sandbox.root(), |_| Answer::Only("401 Unauthorized".to_owned()));
    let marker = format!("S={MARKER} HOST={}", server.address);
    sandbox.build(&format!("{marker}{INPUTS}"));
    sandbox.wheel("app-1");
    for command in commands {
        let text = sandbox.text(&format!(
            "{marker}; PATH=$PWD/bin:$PATH
            for format in text json markdown html; do
                CT=\"cudatrace -v --format $format\"; SCAN=\"$CT scan --python env --driver 580\"
                {command}
            done; cat saved/* 2> /dev/null"
        ));
        assert!(
            (text.contains("cudatrace") || text.starts_with("error: ")) && !text.contains(MARKER),
            "{command}\n{text}"
        );
    }
}

#[test]
fn in_arguments_variables_files_and_a_resolvers_words() {
    shows_no_marker(COMMANDS.iter().map(ToString::to_string));
}

#[test]
fn in_a_log() {
    shows_no_marker(
        LOG_LINES.iter().map(|line| format!("echo \"{line}\" | $CT explain --no-host")),
    );
}
