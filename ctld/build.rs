fn main() {
    // `sqlx::migrate!` embeds them, and cannot itself tell cargo of a new file.
    println!("cargo::rerun-if-changed=migrations");
}
