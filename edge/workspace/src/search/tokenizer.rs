//! Splits text into the terms that are indexed and searched for. Stored indexes depend on its exact
//! output.
//!
//! Tokens are folded, so case, accents, width and normalization form do not affect matching, and
//! English words are stemmed. Scripts that are written without spaces are indexed as character
//! bigrams.

use rust_stemmers::{Algorithm, Stemmer};
use std::ops::Range;
use std::sync::LazyLock;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A token is truncated once it has this many bytes.
const MAX_TOKEN_BYTES: usize = 64;

/// The end of the Basic Multilingual Plane. Stored indexes hold later characters undecomposed, and
/// do not treat them as combining marks.
const LAST_NORMALIZED_CHAR: char = '\u{FFFF}';

/// English function words, which say little about a text's subject.
const STOP_WORDS: &str = "a about am an and any are as at be been but by can could d did do does \
    for from had has have how i if in into is it ll m me my of on or our please re s should so t that \
    the their them there these they this those to us ve was we were what when where which who why \
    will with would you your";

static STOP_TERMS: LazyLock<Vec<String>> =
    LazyLock::new(|| STOP_WORDS.split(' ').map(stem_word).collect());

/// A folded word, or one character or bigram of a script without spaces.
pub struct Token {
    /// The folded text, before stemming.
    pub text: String,
    /// The token's byte range in the original text.
    pub span: Range<usize>,
    /// Whether the token is one character, with its combining marks, of a script without spaces.
    is_unspaced: bool,
    /// Whether the token is such a character and directly follows another.
    follows_unspaced: bool,
}

/// Splits `text` into folded words, without bigrams.
pub fn split_words(text: &str) -> Vec<Token> {
    let (mut tokens, mut in_token) = (Vec::<Token>::new(), false);
    for (start, original) in text.char_indices() {
        let end = start + original.len_utf8();
        fold_char(original, &mut |c| {
            let (is_combining, unspaced) = (is_mark(c), is_unspaced_script(c));
            match tokens.last_mut().filter(|_| in_token) {
                _ if !is_combining && !c.is_alphanumeric() => in_token = false,
                Some(word) if is_combining || !(word.is_unspaced || unspaced) => {
                    word.text.extend((word.text.len() < MAX_TOKEN_BYTES).then_some(c));
                    word.span.end = end;
                }
                last => {
                    let follows_unspaced = unspaced && last.is_some_and(|last| last.is_unspaced);
                    tokens.push(Token {
                        text: c.into(),
                        span: start..end,
                        is_unspaced: unspaced,
                        follows_unspaced,
                    });
                    in_token = true;
                }
            }
        });
    }
    tokens
}

/// Returns every word and every bigram of `text`, in order of start offset.
pub fn tokenize_text(text: &str) -> Vec<Token> {
    tokenize_with_bigrams(text, true)
}

/// Returns the distinct stemmed terms of `query`. A single character of a script without spaces is
/// included only if it is part of no bigram.
pub fn extract_query_terms(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for term in tokenize_with_bigrams(query, false).iter().map(|word| stem_word(&word.text)) {
        if !terms.contains(&term) {
            terms.push(term);
        }
    }
    terms
}

/// Returns whether `term` is the stem of a stop word.
pub fn is_stop_term(term: &str) -> bool {
    STOP_TERMS.iter().any(|stop_term| stop_term == term)
}

fn tokenize_with_bigrams(text: &str, keep_unigrams: bool) -> Vec<Token> {
    let (mut tokens, mut output) = (split_words(text).into_iter().peekable(), Vec::new());
    while let Some(word) = tokens.next() {
        let bigram = tokens.peek().filter(|next| next.follows_unspaced).map(|next| Token {
            text: format!("{}{}", word.text, next.text),
            span: word.span.start..next.span.end,
            ..word
        });
        let is_isolated = bigram.is_none() && !word.follows_unspaced;
        output.extend((keep_unigrams || is_isolated).then_some(word).into_iter().chain(bigram));
    }
    output
}

/// Stems an ASCII `word` as English. The stem always keeps the first letter, which snippet
/// selection relies on.
pub fn stem_word(word: &str) -> String {
    if word.is_ascii() {
        Stemmer::create(Algorithm::English).stem(word).into()
    } else {
        word.into()
    }
}

/// Emits the case-folded compatibility decomposition (NFKD) of `c`, without ignored characters.
fn fold_char(c: char, emit: &mut dyn FnMut(char)) {
    if c.is_ascii() {
        emit(c.to_ascii_lowercase());
    } else if c <= LAST_NORMALIZED_CHAR && (c.is_alphanumeric() || is_combining_mark(c)) {
        decompose_compatible(c, |part| fold_case(part, emit));
    } else {
        // A symbol such as ™ is not decomposed, so that it separates words instead of joining one.
        fold_case(c, emit);
    }
}

/// Emits `c` in lower case unless it is ignored. Latin letters with no decomposition, such as ø,
/// become their ASCII equivalents.
fn fold_case(c: char, emit: &mut dyn FnMut(char)) {
    if is_ignored(c) {
        return;
    }
    // The round trip through upper case folds ß to ss, ς to σ and ı to i.
    for lower in c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase) {
        match lower {
            'æ' => "ae".chars().for_each(&mut *emit),
            'œ' => "oe".chars().for_each(&mut *emit),
            'ø' => emit('o'),
            'ł' => emit('l'),
            'đ' | 'ð' => emit('d'),
            'ħ' => emit('h'),
            other => emit(other),
        }
    }
}

/// Returns whether `c` is an accent, an optional Hebrew or Arabic vowel mark, or a formatting
/// character.
fn is_ignored(c: char) -> bool {
    matches!(c, '\u{AD}' | '\u{300}'..='\u{36F}' | '\u{640}' | '\u{64B}'..='\u{65F}' | '\u{670}' | '\u{200C}'..='\u{200F}' | '\u{2060}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}')
        || (('\u{591}'..='\u{5C7}').contains(&c) && is_mark(c))
}

/// Returns whether `c` attaches to the preceding character: a combining mark, or a Hangul vowel or
/// final consonant.
fn is_mark(c: char) -> bool {
    ('\u{1160}'..='\u{11FF}').contains(&c)
        || (!c.is_ascii() && c <= LAST_NORMALIZED_CHAR && is_combining_mark(c))
}

/// Returns whether `c` is Thai, Lao, Myanmar, Khmer, kana, Han or Hangul. Korean uses spaces, but
/// attaches particles to words.
pub fn is_unspaced_script(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1100}'..='\u{11FF}' | '\u{1780}'..='\u{17FF}' | '\u{3005}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}
