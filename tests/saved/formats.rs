//! Users' text stays text, and their secrets stay theirs, in every format.

use super::sandbox;

const FORMATS: [&str; 4] = ["text", "json", "markdown", "html"];

#[test]
fn markup_escapes_and_shell_syntax_stay_text() {
    let sandbox = sandbox();
    let name = "<img src=x onerror=a()>\u{1b}[31m\u{9b}|```$(touch ran)`touch ran`[a](b)'\"";
    std::fs::rename(sandbox.path("good"), sandbox.path(name)).unwrap();
    std::fs::write(sandbox.path("name"), name).unwrap();
    sandbox.shell(
        r#"name=$PWD/$(cat name); LD_LIBRARY_PATH=$name cudatrace --save out ./app libnccl.so.2; mv out/* a.json
        mkdir "$name/lib"; mv "$name"/libnccl* "$name/lib"; CUDA_HOME=$name cudatrace --save out ./app libnccl.so.2
        echo "RuntimeError: $name" > job.log"#,
    );
    for (command, format) in itertools::iproduct!(
        ["report -v a.json", "report out", "diff a.json out", "explain job.log"],
        FORMATS
    ) {
        let page = sandbox.text(&format!("cudatrace {command} --format {format}"));
        assert!(
            page.contains("onerror") && !page.contains(['\u{1b}', '\u{9b}']),
            "{command} {format}: {page}"
        );
        assert!(
            format != "html"
                || !page.contains("<img") && !page.contains("<script") && !page.contains("http:"),
            "{page}"
        );
        if format == "markdown" {
            let prose = pulldown_cmark::Parser::new_ext(&page, pulldown_cmark::Options::all());
            let is_markup = |event: pulldown_cmark::Event| {
                use pulldown_cmark::{Event, Tag};
                matches!(
                    event,
                    Event::Html(_)
                        | Event::InlineHtml(_)
                        | Event::Code(_)
                        | Event::Start(Tag::Link { .. })
                )
            };
            assert!(!prose.into_iter().any(is_markup), "{command}: {page}");
        }
    }
    let fix = sandbox.report("cudatrace report out").fix().to_owned();
    sandbox.report(&format!("{fix}\ncudatrace ./app libnccl.so.2")).expect(&[]);
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn a_token_in_the_environment_the_arguments_or_a_url_reaches_no_report() {
    let sandbox = sandbox();
    for format in FORMATS {
        sandbox.shell(&format!(
            "HF_TOKEN=s3cret CUDA_HOME=https://me:s3cret@host/cuda cudatrace -v --all --save out --format {format} -o out.{format} \
                sh -c './app libnccl.so.2 # s3cret' --token s3cret"
        ));
    }
    assert_eq!(
        sandbox.text(
            "cat out/* out.* | grep -c s3cret; grep -l https://host/cuda out/* out.* | wc -l"
        ),
        "0\n8\n"
    );
}

#[test]
fn markdown_has_no_home_folder_and_no_user_name() {
    let sandbox = sandbox();
    let page = sandbox.text(
        "USER=alice LD_LIBRARY_PATH=$HOME/old:$HOME:/scratch/alice_env:/home/bob/lib:/data/bob cudatrace --format markdown ./app libnccl.so.2 >/dev/null",
    );
    assert!(
        !page.contains(sandbox.root().to_str().unwrap())
            && !page.contains("alice")
            && !page.contains("bob"),
        "{page}"
    );
    assert!(page.contains("| libnccl.so.2 | ok | 2.18.1 in \\$HOME/old |"), "{page}");
}
