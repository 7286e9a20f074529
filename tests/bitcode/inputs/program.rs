pub enum Token { Number(i128), Word(String), End }

pub fn total(tokens: &[Token]) -> Option<f64> {
    tokens.iter().map(|token| match token {
        Token::Number(value) => Some(*value as f64),
        Token::Word(word) => Some(word.len() as f64 * 0.1),
        Token::End => None,
    }).sum()
}
