//! Random programs that are valid but for their uniformity.

use fastrand::Rng;

use super::written::shader;

/// Up to three helpers and an entry point, of which about half break a rule.
pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut writer = Writer { subgroups: rng.u8(..4) == 0, rng, helpers: 0, in_helper: true, names: 0 };
    let mut helpers = String::new();
    for index in 0..writer.rng.usize(..4) {
        let (body, result) = (writer.body(), writer.value(1));
        helpers += &format!("fn f{index}(n: u32, p: ptr<function, u32>) -> u32 {{\n{body}return {result};\n}}\n");
        writer.helpers += 1;
    }
    writer.in_helper = false;
    let body = writer.body() + &format!("if {} {{ {} }}", writer.condition(0), writer.operation());
    shader(&helpers, &body)
}

struct Writer {
    rng: Rng,
    subgroups: bool,
    helpers: usize,
    in_helper: bool,
    names: usize,
}

/// The jumps that are allowed at some point.
#[derive(Clone, Copy)]
struct Jumps {
    breaks: bool,
    continues: bool,
    returns: bool,
}

impl Writer {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    fn body(&mut self) -> String {
        let jumps = Jumps { breaks: false, continues: false, returns: true };
        let statements: String = (0..self.rng.usize(1..5)).map(|_| self.statement(3, jumps)).collect();
        format!("var a = 0u; var b = 1u; var pair = array(2u, 3u);\n{statements}")
    }

    fn place(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => format!("pair[{} % 2]", self.leaf()),
            1 | 2 if self.in_helper => "(*p)".into(),
            _ => self.pick(&["a", "a", "b"]),
        }
    }

    fn leaf(&mut self) -> String {
        match self.rng.u8(..20) {
            0 => self.pick(&["own", "tile[0]", "output[0]", "atomicAdd(&counter, 1)"]),
            1 | 2 if !self.in_helper => self.pick(&["i", "i", "subgroup"]),
            1..=4 if self.in_helper => "n".into(),
            5..=8 => self.pick(&["size", "input[0]", "arrayLength(&output)"]),
            _ => self.place(),
        }
    }

    fn value(&mut self, depth: u32) -> String {
        match self.rng.u8(..12) {
            _ if depth == 0 => self.leaf(),
            0 | 1 => format!("({} + {})", self.value(depth - 1), self.value(depth - 1)),
            2 => format!("input[{}]", self.value(depth - 1)),
            3 => format!("select({}, 1u, {})", self.value(depth - 1), self.condition(depth - 1)),
            4..=6 if self.helpers > 0 => {
                format!("f{}({}, &{})", self.rng.usize(..self.helpers), self.value(depth - 1), self.place())
            }
            7 if self.subgroups => {
                let operation = self.pick(&["subgroupAdd", "subgroupInclusiveAdd", "subgroupBroadcastFirst"]);
                format!("{operation}({})", self.value(depth - 1))
            }
            8 => "4u".into(),
            _ => self.leaf(),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        if depth > 0 && self.rng.u8(..5) == 0 {
            format!("({} {} {})", self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth))
        } else {
            format!("({} > 2)", self.value(depth))
        }
    }

    fn operation(&mut self) -> String {
        match self.rng.u8(..6) {
            0 if self.subgroups => format!("_ = subgroupShuffleXor(a, {});", self.leaf()),
            _ if self.subgroups => "_ = subgroupMax(a);".into(),
            0 => format!("b = workgroupUniformLoad(&tile[{}]);", self.leaf()),
            _ => self.pick(&["workgroupBarrier();", "storageBarrier();"]),
        }
    }

    /// Statements, and at times a jump after them.
    fn block(&mut self, depth: u32, jumps: Jumps) -> String {
        let statements: String = (0..self.rng.usize(..3)).map(|_| self.statement(depth, jumps)).collect();
        match self.rng.u8(..9) {
            0 | 1 if jumps.breaks => statements + "break;\n",
            2 | 3 if jumps.continues => statements + "continue;\n",
            4 if jumps.returns && self.in_helper => format!("{statements}return {};\n", self.value(1)),
            4 if jumps.returns => statements + "return;\n",
            _ => statements,
        }
    }

    fn statement(&mut self, depth: u32, jumps: Jumps) -> String {
        let looping = Jumps { breaks: true, continues: true, ..jumps };
        let inner = depth.saturating_sub(1);
        let statement = match self.rng.u8(..if depth == 0 { 8 } else { 17 }) {
            0 => self.operation(),
            1 => format!("{} += {};", self.place(), self.value(1)),
            2 => {
                self.names += 1;
                let name = format!("q{}", self.names);
                format!("let {name} = &{}; *{name} = {};", self.place(), self.value(1))
            }
            3..8 => format!("{} = {};", self.place(), self.value(2)),
            8 | 9 => format!("if {} {{\n{}}}", self.condition(1), self.block(inner, jumps)),
            10 => format!(
                "if {} {{\n{}}} else {{\n{}}}",
                self.condition(1),
                self.block(inner, jumps),
                self.block(inner, jumps)
            ),
            11 => {
                let [first, second] = [(); 2].map(|()| self.block(inner, Jumps { breaks: true, ..jumps }));
                format!("switch {} {{\ncase 1, 2 {{\n{first}}}\ndefault {{\n{second}}}\n}}", self.value(1))
            }
            12 => format!("while {} {{\n{}}}", self.condition(1), self.block(inner, looping)),
            13 => {
                let (condition, place, step) = (self.condition(1), self.place(), self.value(1));
                format!("for (; {condition}; {place} = {step}) {{\n{}}}", self.block(inner, looping))
            }
            14 => {
                let (before, condition) = (self.statement(inner, looping), self.condition(1));
                format!("loop {{\n{before}if {condition} {{ break; }}\n{}}}", self.block(inner, looping))
            }
            15 => format!("loop {{\nif {} {{\n{}}}\nbreak;\n}}", self.condition(1), self.block(inner, looping)),
            _ => {
                let body = self.block(inner, looping);
                let last = self.statement(inner, Jumps { breaks: false, continues: false, returns: false });
                format!("loop {{\n{body}continuing {{\n{last}break if {};\n}}\n}}", self.condition(1))
            }
        };
        statement + "\n"
    }
}
