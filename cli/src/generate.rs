//! The man page and the shell completions, from the command line's own description.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::arguments::{Arguments, Generated};

pub(crate) fn text(what: Generated) -> io::Result<Vec<u8>> {
    let (mut command, mut text) = (Arguments::command(), Vec::new());
    let shell = match what {
        Generated::Man => return man(&command),
        Generated::Bash => Shell::Bash,
        Generated::Zsh => Shell::Zsh,
        Generated::Fish => Shell::Fish,
    };
    clap_complete::generate(shell, &mut command, "cudatrace", &mut text);
    Ok(text)
}

/// One page, with a section for each command.
fn man(command: &clap::Command) -> io::Result<Vec<u8>> {
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&page, &mut text)?;
    }
    for command in command.get_subcommands() {
        let (name, mut part) = (command.get_name(), Vec::new());
        let page =
            Man::new(command.clone().bin_name(format!("cudatrace {name}")).disable_help_flag(true));
        for section in [
            Man::render_description_section,
            Man::render_synopsis_section,
            Man::render_options_section,
        ] {
            section(&page, &mut part)?;
        }
        writeln!(
            text,
            ".SH {}\n{}",
            name.to_uppercase(),
            String::from_utf8_lossy(&part).replace("\n.SH ", "\n.SS ")
        )?;
    }
    page.render_extra_section(&mut text)?;
    Ok(text)
}
