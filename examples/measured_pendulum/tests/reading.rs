//! Marker files as people save them.

use crate::markers::parse;

const PLAIN: &str = "1000 1000 1300 1400 1700 1400\n1000 1000 1400 1300 1400 1700.5\n";
const ROWS: [[f64; 6]; 2] = [
    [1e3, 1e3, 1300.0, 1400.0, 1700.0, 1400.0],
    [1e3, 1e3, 1400.0, 1300.0, 1400.0, 1700.5],
];

fn assert_reads(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let frames = parse(bytes).unwrap_or_else(|error| panic!("{text:?}: {error:#}"));
    assert_eq!(
        frames.iter().map(|frame| frame.row()).collect::<Vec<_>>(),
        ROWS,
        "{text:?}"
    );
}

#[test]
fn every_separator_goes_with_every_line_end_and_heading() {
    let headings = [
        "",
        "\u{feff}",
        "Run 3, 12 May\n\n",
        "\u{feff}xr yr xg yg xb yb\n",
        "0 1 2 3 4 5\n",
        "2 arms\nx0 y0 x1 y1 x2 y2\n",
    ];
    for separator in [" ", "   ", ",", ", ", "\t", ";", " ; "] {
        for end in ["\n", "\r\n", "\r", "\n\n", " \n", ";\n"] {
            for heading in headings {
                assert_reads(
                    format!("{heading}{PLAIN}")
                        .replace(' ', separator)
                        .replace('\n', end)
                        .as_bytes(),
                );
            }
        }
    }
}

#[test]
fn numbers_may_be_spelled_in_other_ways() {
    let commas = PLAIN.replace('.', ",");
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            text.trim().replace(' ', "\",\"").replace('\n', "\"\n\"")
        )
    };
    for text in [
        commas.replace(' ', ";"),
        commas.replace(' ', "\t"),
        quoted(&commas),
        quoted(PLAIN),
        commas,
    ] {
        assert_reads(text.as_bytes());
    }
    assert_reads(
        PLAIN
            .replace("1000", "1.0e+03")
            .replace("1300", "+1300.000")
            .as_bytes(),
    );
}

#[test]
fn other_encodings_are_read() {
    let text = format!("\u{feff}{PLAIN}");
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_reads(&text.encode_utf16().flat_map(bytes).collect::<Vec<_>>());
    }
    assert_reads(&[b"Pendule film\xe9\n", PLAIN.as_bytes()].concat());
}

#[test]
fn anything_else_gets_its_line_and_cause() {
    let after = |line: &str| format!("{PLAIN}{line}\n{PLAIN}");
    let before = |line: &str| format!("{line}\n{PLAIN}");
    for (text, expected) in [
        (String::new(), "no frames"),
        ("x y\n".into(), "no frames"),
        ("PK\x03\x04\0\0".into(), "this is not a text file"),
        (
            after("1000 1000 1300 1400 1700"),
            "line 3: expected 6 numbers",
        ),
        (
            after("0 1000 1000 1300 1400 1700 1400"),
            "line 3: expected 6 numbers",
        ),
        (
            after("1000,,1300,1400,1700,1400"),
            "line 3: pivot_y is \"\"",
        ),
        (
            after("1000 1000 inf 1400 1700 1400"),
            "line 3: elbow_x is \"inf\"",
        ),
        (after("xr yr xg yg xb yb"), "line 3: pivot_x is \"xr\""),
        (after(",,,,,"), "line 3: a row of empty cells"),
        (
            after("1000 1000 1300 1400 1700 14"),
            "line 3: the lower arm is",
        ),
        (after("2000 1000 2300 1400 2700 1400"), "line 3: the pivot"),
        ("0 0 0 0 0 0".into(), "line 1: both ends of the upper arm"),
        (
            before("1000 1000 lost 1400 1700 1400"),
            "line 1: elbow_x is \"lost\"",
        ),
        (before("NA NA NA NA NA NA"), "line 1: pivot_x is \"NA\""),
        (
            before("y0,x0,y1,x1,y2,x2"),
            "line 1: column 1 is headed \"y0\"",
        ),
        (
            before("xr,yr,xb,yb,xg,yg"),
            "line 1: column 3 is headed \"xb\"",
        ),
        (
            "1,000;1,000;1,300;1,400;1,700;1,400".into(),
            "line 1: 1,000 may be a decimal or",
        ),
        (
            "1.000;1.000;1.300;1.400;1.700;1.400".into(),
            "line 1: 1.000 may be a decimal or",
        ),
    ] {
        let message = format!("{:#}", parse(text.as_bytes()).unwrap_err());
        assert!(message.starts_with(expected), "{text:?}: {message}");
    }
}
