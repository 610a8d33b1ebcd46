//! Reads the imports of the library, and fails on a circle or on a layer that reaches upward.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ItemMod, ItemUse, Macro, Token, UseTree};

/// From the top down. A module may import only from its own line and from those below it.
/// docs/architecture.md says what each is for.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["inspect", "upkeep", "sweep", "simulate", "compat::pmc"],
    &["job"],
    &["rounds"],
    &["submit"],
    &["prepare"],
    &["workload"],
    &["queue"],
    &["state"],
    &["compat::meta"],
    &["config"],
    &["mpi"],
    &["executor"],
    &["worker"],
    &["slurm"],
    &["store"],
    &["schedule"],
    &["format"],
    &["request"],
    &["background", "case", "draft", "machine", "problem", "template", "text", "time", "timeout"],
    &["shell", "wording"],
];

/// The only modules below `cli` that may call into `compat::meta`, each for one translation.
const AT_THE_BORDER: [&str; 5] =
    ["job::setup", "queue::activity", "state::imported", "submit", "workload"];

/// A module or an item, from the root of the crate.
type Name = Vec<String>;

/// What the library's code refers to, leaving out its tests.
#[derive(Default)]
struct Imports {
    modules: BTreeSet<Name>,
    /// Each module with a name that it uses.
    uses: BTreeSet<(Name, Name)>,
    /// What each `use` makes a name stand for, as `worker::Signals` for `worker::signals::Signals`.
    aliases: BTreeMap<Name, Name>,
}

impl Imports {
    /// `source_of` gives the text of a module's file.
    fn read(source_of: &dyn Fn(&Name) -> String) -> Self {
        let mut imports = Self::default();
        let root = syn::parse_file(&source_of(&Name::new())).unwrap();
        Reader { imports: &mut imports, module: Name::new(), source_of }.visit_file(&root);
        imports
    }

    fn of_the_library() -> Self {
        Self::read(&|module| {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
            let files = [path.join("lib.rs"), path.join("mod.rs"), path.with_extension("rs")];
            files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap()
        })
    }

    /// The module that defines `name`, through any `use` on the way. `None` if it is not ours.
    fn home_of(&self, name: &[String]) -> Option<Name> {
        let known = (1..=name.len()).take_while(|end| self.modules.contains(&name[..*end])).count();
        match name.get(..=known).and_then(|item| self.aliases.get(item)) {
            Some(meant) => self.home_of(&[meant, &name[known + 1..]].concat()),
            None => (known > 0).then(|| name[..known].to_vec()),
        }
    }

    /// Each module with another that it depends on.
    fn edges(&self) -> BTreeSet<(Name, Name)> {
        let uses = self.uses.iter().filter(|(from, _)| !from.is_empty());
        uses.filter_map(|(from, name)| Some((from.clone(), self.home_of(name)?))).collect()
    }

    fn upward(&self, layers: &[&[&str]]) -> Vec<String> {
        let depth = |module: &Name| {
            let name = module.join("::") + "::";
            let holds =
                |layer: &&[&str]| layer.iter().any(|it| name.starts_with(&format!("{it}::")));
            layers.iter().position(holds).unwrap_or_else(|| panic!("{name} is in no layer"))
        };
        let edges = self.edges().into_iter().filter(|(from, to)| depth(to) < depth(from));
        edges.map(|(from, to)| format!("{} imports {}", from.join("::"), to.join("::"))).collect()
    }

    /// The circles among the members of any one folder. A member counts with all that is inside it,
    /// so a module and its own parts may use each other. `compat` holds two layers, which stand apart.
    fn circles(&self) -> BTreeSet<String> {
        let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
        for (from, to) in self.edges() {
            let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) else { continue };
            let member = |it: &Name| it[..=fork.max(usize::from(it[0] == "compat"))].join("::");
            graph.entry(member(&from)).or_default().insert(member(&to));
        }
        graph.keys().filter_map(|start| shortest_circle(&graph, start)).collect()
    }
}

fn shortest_circle(graph: &BTreeMap<String, BTreeSet<String>>, start: &str) -> Option<String> {
    let (mut paths, mut seen) = (vec![vec![start]], BTreeSet::new());
    while !paths.is_empty() {
        let path = paths.remove(0);
        for next in graph.get(path[path.len() - 1]).into_iter().flatten() {
            if next == start {
                return Some(format!("{} -> {start}", path.join(" -> ")));
            } else if seen.insert(next) {
                paths.push([&path[..], &[next]].concat());
            }
        }
    }
    None
}

struct Reader<'a> {
    imports: &'a mut Imports,
    module: Name,
    source_of: &'a dyn Fn(&Name) -> String,
}

impl Reader<'_> {
    /// Notes a path as it is written in this module, and returns it from the root of the crate.
    fn note(&mut self, path: impl IntoIterator<Item = String>) -> Name {
        let mut name = self.module.clone();
        for segment in path {
            match segment.as_str() {
                "crate" => name.clear(),
                "super" => _ = name.pop(),
                "self" => {}
                _ => name.push(segment),
            }
        }
        self.imports.uses.insert((self.module.clone(), name.clone()));
        name
    }

    fn note_tree(&mut self, mut path: Name, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.note_tree(path, &it.tree);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|it| self.note_tree(path.clone(), it));
            }
            UseTree::Glob(_) => return drop(self.note(path)),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        // Another crate's, unless it starts in one of these ways.
        if path.first().is_some_and(|first| ["crate", "super", "self"].contains(&first.as_str())) {
            let name = self.note(path.into_iter().chain([last.to_string()]));
            let alias = alias.unwrap_or_else(|| name[name.len() - 1].clone());
            self.imports.aliases.insert([&self.module[..], &[alias]].concat(), name);
        }
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|it| it.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        self.module.push(item.ident.to_string());
        self.imports.modules.insert(self.module.clone());
        match item.content {
            Some(_) => visit::visit_item_mod(self, item),
            None => self.visit_file(&syn::parse_file(&(self.source_of)(&self.module)).unwrap()),
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.note_tree(Name::new(), &item.tree);
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.note(path.segments.iter().map(|segment| segment.ident.to_string()));
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}

#[test]
fn no_layer_reaches_upward() {
    let upward = Imports::of_the_library().upward(LAYERS);
    assert!(upward.is_empty(), "\n{}", upward.join("\n"));
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let circles = Vec::from_iter(Imports::of_the_library().circles());
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn only_the_border_knows_of_meta_farm() {
    let edges = Imports::of_the_library().edges().into_iter();
    let callers = edges.filter(|(_, to)| to.starts_with(&["compat".into(), "meta".into()]));
    let core = callers.map(|(from, _)| from).filter(|from| from[0] != "cli" && from[0] != "compat");
    assert_eq!(
        BTreeSet::from_iter(core.map(|it| it.join("::"))),
        AT_THE_BORDER.map(String::from).into()
    );
}

#[test]
fn an_import_is_seen_through_a_reexport_or_inside_a_macro_and_not_in_a_test() {
    let imports = Imports::read(&|module| {
        String::from(match module.join("::").as_str() {
            "" => "mod high; mod low;",
            "high" => "mod a; mod b; pub use self::a::A;",
            "high::a" => "use super::b::{self, B}; pub struct A;",
            "high::b" => "use super::A; pub struct B;",
            "low" => "#[cfg(test)] use crate::high::b::B; fn f() { bail!(crate::high::A); }",
            other => panic!("{other}"),
        })
    });
    assert_eq!(imports.upward(&[&["high"], &["low"]]), ["low imports high::a"]);
    assert_eq!(
        Vec::from_iter(imports.circles()),
        ["high::a -> high::b -> high::a", "high::b -> high::a -> high::b"]
    );
}
