fn main() {
    // The migrations are embedded, and a new file alone would not make Cargo rebuild.
    println!("cargo::rerun-if-changed=../../migrations");
}
