// SPDX-License-Identifier: GPL-2.0-only

//! A git history on the real source, with planted regressions and obstacles.

use crate::scratch::{Tree, USER_MAD};
use crate::support::{Ran, git, rdmatest};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::process::Command;

/// A file, text that occurs once in it, and what takes its place. With no text, that is appended.
type Edit = (&'static str, &'static str, &'static str);

const IPOIB: &str = "drivers/infiniband/ulp/ipoib/ipoib_main.c";
const NO_BUILD: Edit = (USER_MAD, "AGENTS = ", "AGENTS = = ");
const NO_BOOT: Edit = (
    "init/main.c",
    "\tkernel_init_freeable();",
    "\tpanic(\"planted\"); kernel_init_freeable();",
);
const WARNING: Edit = (
    USER_MAD,
    "\tstream_open(inode, filp);",
    "\tWARN_ON(1); stream_open(inode, filp);",
);
const AGENT_LIMIT: Edit = (USER_MAD, "AGENTS = 32", "AGENTS = 31");
const WRITE_ERRNO: Edit = (
    USER_MAD,
    "if (!agent) {\n\t\tret = -EIO;",
    "if (!agent) {\n\t\tret = -EINVAL;",
);
const TINY_MTU: Edit = (IPOIB, "(ETH_MIN_MTU + IPOIB_ENCAP_LEN)", "0");
const FLAKY_VERSION: Edit = (
    USER_MAD,
    "\"%d\\n\", IB_USER_MAD_ABI_VERSION",
    "\"%d\\n\", IB_USER_MAD_ABI_VERSION + !get_random_u32_below(3)",
);
/// It takes two writers at once, which no test has.
pub const RACE: Edit = (
    USER_MAD,
    "\tif (count < hdr_size(file) + IB_MGMT_RMPP_HDR)",
    "\tstatic atomic_t writers;\n\tWARN_ON(atomic_inc_return(&writers) > 1);\n\tudelay(100);\n\tatomic_dec(&writers);\n\
     \tif (count < hdr_size(file) + IB_MGMT_RMPP_HDR)",
);

/// The tests that show the regressions, by the tags of their commits.
pub const UMAD: (&str, &str) = ("agent-limit", "umad.ioctl.agent_limit.rxe");
pub const IPOIB_MTU: (&str, &str) = ("tiny-mtu", "ipoib.mode.datagram_limits.sim");
pub const BEHIND_OBSTACLES: (&str, &str) = ("write-errno", "umad.removal.read_and_write.rxe");
pub const FLAKY: (&str, &str) = ("flaky-version", "umad.abi.sysfs.rxe");

fn undo((file, old, new): Edit) -> Edit {
    (file, new, old)
}

/// Writes the stream of `git fast-import`.
#[derive(Clone)]
struct Branch<'a> {
    history: &'a History,
    tip: String,
    files: BTreeMap<&'static str, String>,
}

impl Branch<'_> {
    fn commit(&mut self, stream: &mut String, tag: &str, edits: &[Edit], merged: Option<&Self>) {
        let mark = stream.matches("\nmark :").count() + 1;
        let time = 1_700_000_000 + mark;
        write!(stream, "commit refs/tags/{tag}\nmark :{mark}\ncommitter rdmatest <> {time} +0000\ndata {}\n{tag}\nfrom {}\n", tag.len(), self.tip).unwrap();
        merged.inspect(|merged| writeln!(stream, "merge {}", merged.tip).unwrap());
        for &(file, old, new) in edits {
            let text = self.files.entry(file).or_insert_with(|| {
                fs::read_to_string(self.history.tree.path().join(file)).unwrap()
            });
            assert!(
                old.is_empty() || text.matches(old).count() == 1,
                "{old:?} in {file}"
            );
            *text = if old.is_empty() {
                format!("{text}{new}")
            } else {
                text.replace(old, new)
            };
            write!(stream, "M 644 inline {file}\ndata {}\n{text}\n", text.len()).unwrap();
        }
        self.tip = format!(":{mark}");
    }

    /// Commits that each make a module be built again.
    fn fill(&mut self, stream: &mut String, name: &str, count: usize) {
        (1..=count).for_each(|number| {
            self.commit(
                stream,
                &format!("{name}-{number}"),
                &[("drivers/infiniband/core/agent.c", "", "/* */\n")],
                None,
            )
        });
    }

    /// Merges a branch that has a commit with `edit` between two others.
    fn merge(&mut self, stream: &mut String, tag: &str, edit: Edit) {
        const COMMENT: Edit = ("drivers/infiniband/core/smi.c", "", "/* */\n");
        let mut side = self.clone();
        side.commit(stream, &format!("before-{tag}"), &[COMMENT], None);
        side.commit(stream, tag, &[edit], None);
        side.commit(stream, &format!("after-{tag}"), &[COMMENT], None);
        self.fill(stream, &format!("beside-{tag}"), 3);
        self.commit(
            stream,
            &format!("merge-{tag}"),
            &[COMMENT, edit, COMMENT],
            Some(&side),
        );
    }
}

pub struct History {
    pub tree: Tree,
}

impl History {
    /// Each commit has a tag, which is its subject. `base..tip` has 68, `series-base..series-5` has five, and
    /// `base..racy-3` has seven.
    pub fn new() -> Self {
        let history = Self {
            tree: Tree::named("history"),
        };
        if !history.tree.path().join(".git/refs/tags/base").exists() {
            for command in [
                "init -q",
                "-c core.bigFileThreshold=1 add --force .",
                "commit -qm base",
                "tag base",
            ] {
                history.git(command);
            }
        }
        history.git("bisect reset");
        history.git("checkout -q --force --detach base");

        let stream = &mut String::new();
        let mut main = Branch {
            history: &history,
            tip: "refs/tags/base^0".into(),
            files: BTreeMap::new(),
        };
        let mut series = main.clone();
        let mut racy = main.clone();
        main.fill(stream, "early", 2);
        main.commit(
            stream,
            "header",
            &[(
                "include/rdma/ib_marshall.h",
                "",
                "#define IB_MARSHALL_PLANTED\n",
            )],
            None,
        );
        main.commit(
            stream,
            "kconfig",
            &[(
                "drivers/infiniband/Kconfig",
                "",
                "config INFINIBAND_PLANTED\n\tdef_bool y\n",
            )],
            None,
        );
        main.fill(stream, "quiet", 10);
        main.merge(stream, IPOIB_MTU.0, TINY_MTU);
        main.fill(stream, "calm", 10);
        main.commit(stream, "no-build", &[NO_BUILD], None);
        main.fill(stream, "unbuilt", 3);
        main.commit(stream, "builds-again", &[undo(NO_BUILD)], None);
        main.fill(stream, "middle", 4);
        main.merge(stream, UMAD.0, AGENT_LIMIT);
        main.fill(stream, "later", 5);
        main.commit(stream, "warns", &[WARNING], None);
        main.commit(stream, "no-boot", &[undo(WARNING), NO_BOOT], None);
        main.commit(stream, "no-build-again", &[undo(NO_BOOT), NO_BUILD], None);
        main.commit(
            stream,
            BEHIND_OBSTACLES.0,
            &[undo(NO_BUILD), WRITE_ERRNO],
            None,
        );
        main.fill(stream, "late", 6);
        main.commit(stream, FLAKY.0, &[FLAKY_VERSION], None);
        main.fill(stream, "last", 4);
        main.commit(stream, "tip", &[], None);

        series.commit(stream, "series-base", &[AGENT_LIMIT], None);
        series.fill(stream, "series", 2);
        series.commit(stream, "series-3", &[WRITE_ERRNO], None);
        (4..=5).for_each(|number| {
            series.commit(
                stream,
                &format!("series-{number}"),
                &[(USER_MAD, "", "/* */\n")],
                None,
            )
        });

        racy.fill(stream, "orderly", 3);
        racy.commit(stream, "race", &[RACE], None);
        racy.fill(stream, "racy", 3);

        let file = history.tree.path().join(".git/stream");
        fs::write(&file, stream).unwrap();
        let mut import = Command::new("git");
        import
            .args(["fast-import", "--quiet", "--force"])
            .current_dir(history.tree.path())
            .stdin(fs::File::open(file).unwrap());
        Ran::from(import.output().unwrap()).exits(0);
        history
    }

    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        git(&self.tree.path(), &words.split(' ').collect::<Vec<_>>())
    }

    /// The command, in the tree.
    pub fn rdmatest(&self, args: &[&str]) -> Command {
        let mut command = rdmatest(args);
        command.current_dir(self.tree.path());
        command
    }

    /// Runs it to its end, and checks that it left the user's repository alone.
    #[track_caller]
    pub fn run(&self, args: &[&str], code: i32) -> Ran {
        let before = self.state();
        let ran = Ran::from(self.rdmatest(args).output().unwrap()).exits(code);
        println!("$ rdmatest {}\n{}", args.join(" "), ran.stdout);
        assert!(self.state() == before);
        ran
    }

    /// HEAD, the index, the changes to files, the refs and the names in `.git`.
    pub fn state(&self) -> impl PartialEq + use<> {
        let dir = self.tree.path().join(".git");
        let mut names: Vec<_> = fs::read_dir(&dir)
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        names.sort();
        let asked = [
            "--no-optional-locks status --porcelain=v2 --branch --ignored",
            "diff-files --patch",
            "for-each-ref",
        ]
        .map(|words| self.git(words));
        (names, asked, fs::read(dir.join("index")).unwrap())
    }
}
