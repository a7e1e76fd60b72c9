//! What each version's postmortem constants leave out.

/// Offsets in a `Code`.
pub struct CodeFields {
    /// Deoptimization data, or the bytecode of baseline code.
    pub data: u32,
    /// Source positions, or baseline code's sizes for each bytecode.
    pub positions: u32,
    /// Its `InstructionStream`, from Node 20.
    pub stream: u32,
    pub flags: u32,
    pub size: u32,
}

/// How Maglev records the calls that it has inlined.
pub struct Translations {
    /// In the header of a safepoint table. The sizes of an entry's fields follow.
    pub safepoint_count: u32,
    /// For each opcode, the digit that counts its operands.
    pub operands: &'static [u8],
    /// The first of the two that begin a translation.
    pub begin: u8,
}

pub struct Version {
    /// 100 times the major, plus the minor.
    pub number: u32,
    /// `kBuiltinTier0EntryTableOffset`, less `kRootRegisterBias`.
    pub first_builtin: i32,
    pub code: CodeFields,
    /// The bytes before the instructions, in the object that holds them.
    pub instructions_header: u64,
    pub regexp_kind: u32,
    /// The index of the literals in deoptimization data.
    pub literals: u32,
    pub bytecode_positions: u32,
    pub script_url: u32,
    /// Whether a `ScopeInfo` has plain flags and then its position, before the parts that vary.
    pub has_fixed_scope_position: bool,
    /// The type of a module's scope, where its count of variables comes before the names.
    pub module_scope: Option<u32>,
    /// Whether an entry of source positions has two flags below its code offset, in place of a sign.
    pub has_position_flags: bool,
    pub translations: Option<Translations>,
}

const NODE_18: Version = Version {
    number: 1002,
    first_builtin: 64 - 128,
    code: CodeFields {
        data: 16,
        positions: 24,
        stream: 32,
        flags: 48,
        size: 40,
    },
    instructions_header: 128,
    regexp_kind: 3,
    literals: 2,
    bytecode_positions: 32,
    script_url: 104,
    has_fixed_scope_position: false,
    module_scope: None,
    has_position_flags: false,
    translations: None,
};

const NODE_20: Version = Version {
    number: 1103,
    first_builtin: 72 - 128,
    code: CodeFields {
        size: 56,
        ..NODE_18.code
    },
    instructions_header: 16,
    script_url: 112,
    ..NODE_18
};

const NODE_21: Version = Version {
    number: 1108,
    first_builtin: 80 - 128,
    code: CodeFields {
        data: 8,
        positions: 16,
        stream: 24,
        flags: 40,
        size: 44,
    },
    instructions_header: 32,
    translations: Some(Translations {
        safepoint_count: 0,
        operands: b"5333213432103311111111111111111101111121",
        begin: 12,
    }),
    ..NODE_20
};

const NODE_22: Version = Version {
    number: 1204,
    code: CodeFields {
        stream: 32,
        flags: 48,
        size: 52,
        ..NODE_21.code
    },
    bytecode_positions: 24,
    module_scope: Some(3),
    ..NODE_21
};

const NODE_23: Version = Version {
    number: 1209,
    has_fixed_scope_position: true,
    module_scope: Some(5),
    translations: Some(Translations {
        safepoint_count: 0,
        operands: b"53332134332100331111111111111111111101111121",
        begin: 14,
    }),
    ..NODE_22
};

const NODE_24: Version = Version {
    number: 1306,
    first_builtin: 88 - 128,
    code: CodeFields {
        flags: 52,
        size: 56,
        ..NODE_23.code
    },
    literals: 3,
    translations: Some(Translations {
        safepoint_count: 4,
        operands: b"643321343331003311101111111111111111101111121",
        begin: 14,
    }),
    ..NODE_23
};

const NODE_25: Version = Version {
    number: 1401,
    has_position_flags: true,
    ..NODE_24
};

const NODE_26: Version = Version {
    number: 1406,
    regexp_kind: 4,
    ..NODE_25
};

static VERSIONS: [Version; 8] = [
    NODE_18, NODE_20, NODE_21, NODE_22, NODE_23, NODE_24, NODE_25, NODE_26,
];

pub fn version(number: u32) -> Option<&'static Version> {
    VERSIONS.iter().find(|it| it.number == number)
}
