// SPDX-License-Identifier: GPL-2.0-only

//! The reply's headers. mail-builder encodes and folds them.

use super::one_line;
use crate::host::text::printable;
use crate::workflow::review::{self, Review};
use mail_builder::headers::Header;
use mail_builder::headers::address::Address;
use mail_builder::headers::raw::Raw;
use mail_builder::headers::text::Text;

/// Up to the empty line, which it includes.
pub(super) fn render(review: &Review) -> String {
    let mut headers = String::new();
    for (name, people) in [("To", &review.to), ("Cc", &review.cc)] {
        if !people.is_empty() {
            headers += &header(
                name,
                &Address::new_list(people.iter().map(address).collect()),
            );
        }
    }
    let subject = printable(&one_line(&review.subject));
    headers += &header("Subject", &Text::new(format!("Re: {subject}").trim_end()));
    if let Some(id) = &review.message_id {
        headers += &format!("In-Reply-To: {id}\n");
        headers += &header("References", &Raw::new(review.references.join(" ")));
    }
    // Lists and their tools take a body best as it is.
    headers
        + "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n"
}

fn address(person: &review::Address) -> Address<'_> {
    let name = person
        .name
        .as_deref()
        .map(|name| printable(&one_line(name)));
    Address::new_address(name, &person.email)
}

fn header(name: &str, value: &impl Header) -> String {
    let mut bytes = format!("{name}: ").into_bytes();
    value.write_header(&mut bytes, name.len() + 2);
    String::from_utf8_lossy(&bytes).replace("\r\n", "\n")
}
