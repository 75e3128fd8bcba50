//! Random host-shareable types, with the layout that the WGSL specification gives them.

use fastrand::Rng;

#[derive(Clone)]
pub enum Type {
    Scalar(&'static str),
    Vector(u32, &'static str),
    /// Columns, rows and the scalar.
    Matrix(u32, u32, &'static str),
    Array(Box<Type>, u32),
    Struct(String, Vec<Member>),
}

#[derive(Clone)]
pub struct Member {
    pub ty: Type,
    align: Option<u32>,
    size: Option<u32>,
}

impl Type {
    pub fn random(random: &mut Rng, depth: u32) -> Self {
        let scalar = ["f32", "f16", "u32", "i32"][random.usize(..4)];
        match random.u32(..if depth == 0 { 5 } else { 9 }) {
            0 | 1 => Self::Scalar(scalar),
            2 | 3 => Self::Vector(random.u32(2..=4), scalar),
            4 => Self::Matrix(random.u32(2..=4), random.u32(2..=4), ["f32", "f16"][random.usize(..2)]),
            5 | 6 => Self::Array(Box::new(Self::random(random, depth - 1)), random.u32(1..=3)),
            _ => Self::random_struct(random, depth),
        }
    }

    pub fn random_struct(random: &mut Rng, depth: u32) -> Self {
        let member = |random: &mut Rng| {
            let ty = Self::random(random, depth - 1);
            let align = (random.u32(..4) == 0).then(|| ty.align().max(4 << random.u32(..5)));
            let size = (random.u32(..6) == 0).then(|| ty.size() + 2 * random.u32(..12));
            Member { ty, align, size }
        };
        let members = (0..random.u32(1..=4)).map(|_| member(random)).collect();
        Self::Struct(format!("S{}", random.u32(..)), members)
    }

    fn align(&self) -> u32 {
        match self {
            Self::Scalar(_) => self.size(),
            Self::Vector(..) => self.size().next_power_of_two(),
            Self::Matrix(_, rows, scalar) => Self::Vector(*rows, scalar).align(),
            Self::Array(element, _) => element.align(),
            Self::Struct(_, members) => members.iter().map(Member::align).max().unwrap(),
        }
    }

    pub fn size(&self) -> u32 {
        match self {
            Self::Scalar(scalar) => 4 >> u32::from(*scalar == "f16"),
            Self::Vector(length, scalar) => length * Self::Scalar(scalar).size(),
            Self::Matrix(columns, ..) => columns * self.align(),
            Self::Array(element, length) => length * element.size().next_multiple_of(element.align()),
            Self::Struct(_, members) => {
                let after = |end: u32, member: &Member| {
                    end.next_multiple_of(member.align()) + member.size.unwrap_or(member.ty.size())
                };
                members.iter().fold(0, after).next_multiple_of(self.align())
            }
        }
    }

    /// Its name in WGSL. The structs in it are added to `declarations`.
    pub fn declare(&self, declarations: &mut String) -> String {
        match self {
            Self::Scalar(scalar) => (*scalar).to_owned(),
            Self::Vector(length, scalar) => format!("vec{length}<{scalar}>"),
            Self::Matrix(columns, rows, scalar) => format!("mat{columns}x{rows}<{scalar}>"),
            Self::Array(element, length) => format!("array<{}, {length}>", element.declare(declarations)),
            Self::Struct(name, members) => {
                let members = Member::declare_all(members, declarations);
                *declarations += &format!("struct {name} {{ {members}}}\n");
                name.clone()
            }
        }
    }

    /// A Rust value whose scalars count up. The WGSL path of each, from `path`, is added to `scalars`.
    pub fn value(&self, path: &str, scalars: &mut Vec<String>) -> String {
        let list = |length: u32, item: &mut dyn FnMut(&str) -> String| {
            format!("[{}]", Vec::from_iter((0..length).map(|index| item(&format!("{path}[{index}]")))).join(", "))
        };
        match self {
            Self::Scalar(scalar) => {
                scalars.push(path.to_owned());
                let number = scalars.len();
                if *scalar == "f16" { format!("f16::from_f32({number}.0)") } else { format!("{number}_{scalar}") }
            }
            Self::Vector(length, scalar) => list(*length, &mut |path| Self::Scalar(scalar).value(path, scalars)),
            Self::Matrix(columns, rows, scalar) => {
                let columns = list(*columns, &mut |path| Self::Vector(*rows, scalar).value(path, scalars));
                if *rows == 3 { format!("Columns3::new({columns})") } else { columns }
            }
            Self::Array(element, length) => list(*length, &mut |path| element.element_value(path, scalars)),
            Self::Struct(name, members) => {
                let member = |(index, member): (_, &Member)| member.ty.value(&format!("{path}.m{index}"), scalars);
                format!("{name}::new({})", Vec::from_iter(members.iter().enumerate().map(member)).join(", "))
            }
        }
    }

    /// As [`value`](Self::value), for an array's element.
    pub fn element_value(&self, path: &str, scalars: &mut Vec<String>) -> String {
        let value = self.value(path, scalars);
        if let Self::Vector(3, _) = self { format!("PaddedVec3::new({value})") } else { value }
    }
}

impl Member {
    fn align(&self) -> u32 {
        self.align.unwrap_or(self.ty.align())
    }

    pub fn declare_all(members: &[Self], declarations: &mut String) -> String {
        let attribute = |name, value: Option<u32>| value.map(|value| format!("@{name}({value}) ")).unwrap_or_default();
        let declare = |(index, Self { ty, align, size }): (_, &Self)| {
            format!(
                "{}{}m{index}: {}, ",
                attribute("align", *align),
                attribute("size", *size),
                ty.declare(declarations)
            )
        };
        members.iter().enumerate().map(declare).collect()
    }
}
