//! Links the shim so that it loads on every glibc from 2.17.

fn main() {
    // Before glibc 2.34, a program that tests a weak `dlopen` finds ours, so the real one must be
    // loaded too. Newer C libraries keep libdl.so.2 as an empty file.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--no-as-needed,-l:libdl.so.2,--as-needed");
    // The C start files only add calls into libc, which a sanitizer may have taken over.
    println!("cargo::rustc-cdylib-link-arg=-nostartfiles");
    println!("cargo::rerun-if-changed=build.rs");
}
