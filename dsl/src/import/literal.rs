//! Text that is no template in its own format, and must not become one in ours.

/// A template that gives exactly `text`, also when another template is joined to it.
pub(super) fn literal(text: &str) -> String {
    let mut template = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter == '{' && matches!(letters.peek(), None | Some('{' | '%' | '#')) {
            template.push_str("{{ '{");
            template.extend(letters.next());
            template.push_str("' }}");
        } else {
            template.push(letter);
        }
    }
    template
}
