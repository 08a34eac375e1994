// SPDX-License-Identifier: GPL-2.0-only

//! Reads a file's `tests!` table, and the doc comment of each function that it names.

use std::collections::BTreeMap;
use syn::parse::ParseStream;
use syn::{Error, Expr, FieldValue, Ident, Item, Lit, LitStr, Member, Meta, Result, Token};

const KEYS: &[&str] = &[
    "config",
    "cpus",
    "devices",
    "duration",
    "features",
    "files",
    "guards",
    "idle",
    "log_sets",
    "logs",
    "modules",
    "scans_leaks",
    "seconds",
    "manual_modules",
    "sides",
];

/// Each value as a Rust expression.
type Properties = BTreeMap<String, String>;

/// The `Declaration`s of one file, as Rust.
pub fn entries(file: &str, source: &str, in_kernel: bool) -> Result<String> {
    let items = syn::parse_file(source)?.items;
    let mut entries = String::new();
    for item in &items {
        let Item::Macro(item) = item else { continue };
        if item
            .mac
            .path
            .segments
            .last()
            .is_none_or(|last| last.ident != "tests")
        {
            continue;
        }
        let (group, tests) = item.mac.parse_body_with(table)?;
        for (name, properties) in tests {
            let about = doc_comment(&items, &name)?;
            let fields: String = properties
                .iter()
                .map(|(key, value)| format!("{key}: {value}, "))
                .collect();
            let base = if in_kernel { "KERNEL" } else { "USERSPACE" };
            for group in groups(&group) {
                let name = format!("{group}.{name}");
                entries += &format!(
                    "Declaration {{ name: {name:?}, about: {about:?}, file: {file:?}, {fields}..Declaration::{base} }},\n"
                );
            }
        }
    }
    Ok(entries)
}

/// The names that a table stands for: `a|b.group` has its tests in the suites `a` and `b`.
fn groups(name: &str) -> Vec<String> {
    let (suites, group) = name.split_once('.').unwrap_or((name, ""));
    suites
        .split('|')
        .map(|suite| format!("{suite}.{group}"))
        .collect()
}

fn table(input: ParseStream<'_>) -> Result<(String, Vec<(Ident, Properties)>)> {
    let group = input.parse::<LitStr>()?.value();
    let defaults = properties(input)?;
    let mut tests = Vec::new();
    while !input.is_empty() {
        let name = input.parse()?;
        tests.push((
            name,
            defaults
                .clone()
                .into_iter()
                .chain(properties(input)?)
                .collect(),
        ));
    }
    Ok((group, tests))
}

fn properties(input: ParseStream<'_>) -> Result<Properties> {
    let content;
    syn::braced!(content in input);
    let fields = content.parse_terminated(<FieldValue as syn::parse::Parse>::parse, Token![,])?;
    let property = |field: &FieldValue| match &field.member {
        Member::Named(key) if KEYS.iter().any(|known| key == known) => {
            Ok((key.to_string(), literal(&field.expr)?))
        }
        Member::Named(key) => Err(content.error(format!(
            "unknown key `{key}`; the keys are {}",
            KEYS.join(", ")
        ))),
        Member::Unnamed(_) => Err(content.error("expected a key")),
    };
    fields.iter().map(property).collect()
}

fn literal(expr: &Expr) -> Result<String> {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Ok(format!("{:?}", text.value())),
        Expr::Lit(syn::ExprLit {
            lit: Lit::Int(number),
            ..
        }) => Ok(number.base10_digits().into()),
        Expr::Lit(syn::ExprLit {
            lit: Lit::Bool(flag),
            ..
        }) => Ok(flag.value.to_string()),
        Expr::Array(list) => Ok(format!(
            "&[{}]",
            list.elems
                .iter()
                .map(literal)
                .collect::<Result<Vec<_>>>()?
                .join(", ")
        )),
        _ => Err(Error::new_spanned(
            expr,
            "a table holds only strings, numbers, booleans and lists",
        )),
    }
}

fn doc_comment(items: &[Item], name: &Ident) -> Result<String> {
    let attributes = items.iter().find_map(|item| match item {
        Item::Fn(function) if function.sig.ident == *name => Some(&function.attrs),
        _ => None,
    });
    let lines = attributes
        .into_iter()
        .flatten()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
                Expr::Lit(syn::ExprLit {
                    lit: Lit::Str(line),
                    ..
                }) => Some(line.value().trim().to_owned()),
                _ => None,
            },
            _ => None,
        });
    let first_paragraph: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    if first_paragraph.is_empty() {
        return Err(Error::new(
            name.span(),
            format!("`{name}` needs a function with a doc comment"),
        ));
    }
    Ok(first_paragraph.join(" "))
}
