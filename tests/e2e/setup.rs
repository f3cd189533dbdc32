//! `rota keygen` and `rota link`.

use rota_tests::Site;

#[test]
fn a_key_is_private_and_never_replaced() {
    let site = Site::default();
    site.write("cluster/rota.toml", "key_file = 'keys/ours'");
    site.ok("umask 0; rota keygen && cp keys/ours first");
    assert_eq!(site.ok("stat -c '%a %s' keys/ours"), "600 32");
    site.refused("rota keygen keys/ours", &["keys/ours already exists"]);
    site.ok("cmp keys/ours first && rota keygen second && ! cmp -s first second");
}

#[test]
fn links_replace_another_program_only_by_force() {
    let site = Site::default();
    site.write("bin/sbcast", "#!/bin/sh\necho theirs");
    site.refused("rota link bin", &["already has sbcast", "--force"]);
    assert_eq!(site.ok("ls bin; bin/sbcast"), "sbcast\ntheirs");
    site.ok("rota link --force bin && rota link bin");
    assert!(site.ok("bin/sbcast --version").starts_with("slurm 22.05.8 (Rota "));
}
