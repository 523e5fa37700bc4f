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
fn a_header_finds_the_columns_in_any_order_among_others() {
    let mut rng = fastrand::Rng::with_seed(1);
    for names in [
        "pivot_x,pivot_y,elbow_x,elbow_y,tip_x,tip_y",
        "Pivot X (px),Pivot Y (px),Elbow X (px),Elbow Y (px),Tip X (px),Tip Y (px)",
        "x_red,y_red,x_green,y_green,x_blue,y_blue",
        "xr,yr,xg,yg,xb,yb",
        "x0,y0,x1,y1,x2,y2",
        "X1,Y1,X2,Y2,X3,Y3",
    ] {
        for separator in [",", ";", "\t", " "] {
            let coordinates = (names.split(',').enumerate())
                .map(|(k, name)| [name.into(), ROWS[0][k].to_string(), ROWS[1][k].to_string()]);
            let others = [
                ["frame", "0", "1"],
                ["time", "0.000", "1.250"],
                ["tip_vx", "3", "4"],
                ["note", "a, b; c", "two\nlines"],
            ];
            let mut columns =
                Vec::from_iter(coordinates.chain(others.map(|c| c.map(String::from))));
            if separator != " " {
                columns.push(Default::default());
            }
            rng.shuffle(&mut columns);
            let quoted = |cell: &String| match cell.contains([' ', '\n']) {
                true => format!("\"{cell}\""),
                false => cell.clone(),
            };
            let line =
                |k: usize| Vec::from_iter(columns.iter().map(|c| quoted(&c[k]))).join(separator);
            assert_reads([0, 1, 2].map(line).join("\n").as_bytes());
        }
    }
}

#[test]
fn tables_are_read_as_programs_and_people_lay_them_out() {
    let (first, second) = PLAIN.trim().split_once('\n').unwrap();
    let commas = |text: String| text.replace(' ', ",");
    for text in [
        format!("# xr yr xg yg xb yb\n{PLAIN}"),
        format!("# n xr yr xg yg xb yb t\n0 {first} 0\n1 {second} 1"),
        "tip x,tip y,pivot x,pivot y,elbow x,elbow y\n\
         1700 1400 1000 1000 1300 1400\n1400 1700.5 1000 1000 1400 1300"
            .into(),
        format!("\"{first}\"\n\"{second}\""),
        format!("{first}\n{}", commas(second.into())),
        format!("\"Run 3\n{PLAIN}"),
        format!("xr\tyr\txg\tyg\txb\tyb\n{}", PLAIN.replace(' ', "\t\t")),
        PLAIN.replacen(' ', "\t", 3),
        commas(format!(" 0 1 2 3 4 5\n0 {first}\n1 {second}")),
        commas(format!(
            "n x y x y x y\n- px px px px px px\n0 {first}\n1 {second}"
        )),
        commas(PLAIN.replace("1000 1000", " 1000 1000 ")),
    ] {
        assert_reads(text.as_bytes());
    }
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
            "n,xr,yr,xg,yg,xb,yb\n1,1000,1000,1300,1400,1700".into(),
            "line 2: tip_y is \"\"",
        ),
        (before("y,x,y,x,y,x"), "line 1: column 1 is headed \"y\""),
        (
            before("xr,yr,xb,yb,x,y"),
            "line 1: column 3 is headed \"xb\"",
        ),
        (
            before("xr,yr,xg,yg,xb,yb,tip x"),
            "line 1: columns 5 (\"xb\") and 7 (\"tip x\") may both be tip_x",
        ),
        (
            "xr,yr,xg,yg,xb,yb\n1,1000,1000,1300,1400,1700,1400".into(),
            "line 2: found 7 cells, but the header has only 6",
        ),
        (
            "n,xr,yr,xg,yg,xb,yb\n\n1,1000,,1300,1400,1700,1400".into(),
            "line 3: pivot_y is \"\"",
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
