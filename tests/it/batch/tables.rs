//! Tables as people save them, and the files that results go to.

use calamine::{Data, Reader as _, Xlsx};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::{Value, json};

use super::column;
use crate::support::{Done, Project};

const ORDERS: &str = "
inputs: {order_id: string, count: int, note: {type: string, default: none}}
nodes: {a: {set: {note: '{{ input.note }}'}}}
";

fn batch(project: &Project, name: &str, bytes: impl AsRef<[u8]>) -> Done {
    project.write(name, bytes);
    project.sh(&format!("batch w.yaml --items {name}"))
}

#[test]
fn tables_as_people_save_them_read_as_a_clean_one() {
    let project = Project::of(ORDERS);
    let clean = "order_id,count,note\n007,1,\"é, b\"\n008,2,\n";
    let expected = batch(&project, "t.csv", clean).exits(0);
    assert_eq!(column(&expected, "/input/order_id"), json!(["007", "008"]));
    assert_eq!(column(&expected, "/output/note"), json!(["é, b", "none"]));
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [(&str, &[u8]); 8] = [
        ("t.csv", &utf16),
        ("t.CSV", "\u{feff}Order ID;COUNT;Note\r\n007;01;é, b\r\n008;2,0;".as_bytes()),
        ("t.csv", "Count\nOrders, May,,\n,,\nnote,order-id,count\n\n\"é, b\",007,1\n,,\n,008,2\n,,\n".as_bytes()),
        ("t.csv", "sep=;\norder_id;count;note;\n007;1;é, b;\norder_id;count;note;\n008;2\n".as_bytes()),
        ("t.csv", "order_id,count,note\r007,1,\"é, b\"\r008,2,\r".as_bytes()),
        ("t.tsv", "orderId\tcount\tnote\tmore\n007\t 1 \té, b\tx\n008\t2\t\ty\n".as_bytes()),
        (
            "t.json",
            r#"[{"Order ID":"007","count":"1","note":"é, b"},{"order_id":"008","count":2.0,"note":null}]"#.as_bytes(),
        ),
        (
            "t.jsonl",
            "\u{feff}{\"order_id\":\"007\",\"count\":1,\"note\":\"é, b\"}\r\n\n{\"count\":2,\"order_id\":\"008\"}"
                .as_bytes(),
        ),
    ];
    for (name, bytes) in saved {
        assert_eq!(batch(&project, name, bytes).stdout, expected.stdout, "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn a_cell_is_read_by_its_type_or_fails_with_the_cause() {
    let cases = [
        ("number", "1,5", Ok(json!(1.5))),
        ("number", "0.125", Ok(json!(0.125))),
        ("number", "1,234", Err("may mean 1234 or 1.2340")),
        ("number", "1.234", Err("may mean 1234 or 1.2340")),
        ("number", "1.234,50", Err("no mark between thousands")),
        ("number", "NaN", Err("must be number")),
        ("int", "1234567890123456789", Ok(json!(1_234_567_890_123_456_789_i64))),
        ("int", "123456789012345678901", Err("too many digits")),
        ("int", "1.23E+18", Err("must be int")),
        ("int", "01/02/2024", Err("must be int")),
        ("int", "", Err("is empty")),
        ("int?", "", Ok(Value::Null)),
        ("string", "01/02/2024", Ok(json!("01/02/2024"))),
        ("any", "007", Ok(json!("007"))),
        ("any", "1.10", Ok(json!("1.10"))),
        ("any", "7", Ok(json!(7))),
        ("bool", "TRUE", Ok(json!(true))),
        ("list<int>", "[1, 2]", Ok(json!([1, 2]))),
        (r#""low" | "high""#, "High ", Ok(json!("high"))),
    ];
    for (takes, cell, expected) in cases {
        let project = Project::of(&format!("inputs: {{id: int, v: '{takes}'}}\nnodes: {{a: {{text: hi}}}}"));
        let line = batch(&project, "t.csv", format!("id;v\n1;{cell}\n")).json();
        match expected {
            Ok(value) => assert_eq!((&line["input"]["v"], &line["error"]), (&value, &Value::Null)),
            Err(cause) => assert!(line["error"]["message"].as_str().unwrap_or_default().contains(cause), "{line}"),
        }
    }
}

#[test]
fn a_broken_row_names_its_line() {
    let project = Project::of(ORDERS);
    for end in ["\n", "\r\n", "\r"] {
        let csv = "order_id,count,note\n\n1,1,\"a\nb\"\n\n2,2,c, d\n3\n4,4,e\n".replace('\n', end);
        let done =
            batch(&project, "t.csv", csv).exits(1).says("line 6: it has 4 cells").says("line 7: `count` is missing");
        assert_eq!(column(&done, "/output/note"), json!(["a\nb", null, null, "e"]));
    }
    let done = batch(&project, "t.jsonl", "{\"order_id\":1,\n[]\n{\"order_id\":3,\"count\":3}\n").exits(1);
    assert_eq!(column(&done.says("line 1: it is not JSON"), "/input/order_id"), json!([null, null, "3"]));
}

#[test]
fn a_table_that_cannot_be_used_is_refused_and_leaves_no_run() {
    let project = Project::of(ORDERS);
    let refused: [(&str, &[u8], &str); 11] = [
        ("t.jsonl", b"{\"count\":1}\r{\"count\":2}\r", "end in CR alone"),
        ("t.csv", b"order_id,cuont\n1,1\n", "no column `count`; did you mean `cuont`?"),
        ("t.jsonl", b"{\"order_id\":1,\"cuont\":1}\n", "did you mean `cuont`?"),
        ("t.csv", b"order_id,Count,COUNT\n1,1,1\n", "could each fill the input `count`"),
        ("t.csv", b"order_id,count\n1,1\n\"2,2\n3,3\n", "line 3 has a quote that is never closed"),
        ("t.csv", b"order_id,count\n1,1\n\xe9,2\n", "line 3 is not UTF-8"),
        ("t.csv", b"order_id,count\n\"1,1\n2,2\n\"c\",3\n", "line 2 has a quote that is closed in the middle"),
        ("t.csv", b"\n\n", "it is empty"),
        ("t.json", b"[{\"order_id\":1,\"count\":1},", "not a JSON list"),
        ("t.xlsx", b"order_id,count\n", "xlsx"),
        ("t.pdf", b"", "must end in"),
    ];
    for (name, bytes, cause) in refused {
        assert_eq!(batch(&project, name, bytes).exits(2).says(cause).stdout, "");
    }
    project.sh("runs").says("no runs");
    project.write("t.csv", "order_id,How many\n1,5\n");
    project.sh("batch w.yaml --items t.csv --map cont=x").exits(2).says("did you mean `count`?");
    assert_eq!(project.sh("batch w.yaml --items t.csv --map count=how_many").exits(0).json()["input"]["count"], 5);
}

#[test]
fn a_workbook_gives_text_as_its_sheet_shows_it() {
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "Read me").unwrap();
    let sheet = book.add_worksheet().set_name("May").unwrap();
    sheet.write(0, 1, "Orders").unwrap().write_row(2, 1, ["Order ID", "Count"]).unwrap();
    sheet.write(3, 1, 42).unwrap().write(5, 1, 0.1 + 0.2).unwrap().write(8, 1, 1.234_567_890_123_456_8e18).unwrap();
    sheet.write_with_format(6, 1, 7, &Format::new().set_num_format("000")).unwrap();
    let date = ExcelDateTime::from_ymd(2024, 2, 1).unwrap();
    sheet.write_with_format(7, 1, &date, &Format::new().set_num_format("dd/mm/yyyy")).unwrap();
    sheet.write(3, 2, 1).unwrap().write_column(5, 2, [1; 4]).unwrap();
    let done = batch(&Project::of(ORDERS), "t.xlsx", book.save_to_buffer().unwrap()).exits(1);
    let ids = column(&done.says("row 9 of `May`: `order_id` is the number").says("15 digits"), "/input/order_id");
    assert_eq!(ids.as_array().unwrap()[..4], ["42", "0.3", "007", "2024-02-01"]);
}

/// openpyxl wrote the file. The notes are `="a"&"b"`, `plain` and none; the last row has a formula in another column.
#[test]
fn a_formula_with_no_saved_value_is_not_taken_for_an_empty_cell() {
    let done = batch(&Project::of(ORDERS), "t.xlsx", include_bytes!("unsaved.xlsx")).exits(1);
    let done = done.says("row 2 of `Sheet`: `note` holds a formula with no saved value");
    assert_eq!(column(&done, "/status"), json!(["failed", "succeeded", "succeeded"]));
}

#[test]
fn a_workbook_is_held_to_the_limit_on_its_unpacked_size() {
    let mut book = Workbook::new();
    book.add_worksheet().write_row(0, 0, ["order_id", "count"]).unwrap().write_row(1, 0, ["a", "1"]).unwrap();
    let (project, mut bytes) = (Project::of(ORDERS), book.save_to_buffer().unwrap());
    batch(&project, "t.xlsx", &bytes).exits(0);
    // In the archive's directory, a part's size is 22 bytes before its name.
    let name = b"xl/sharedStrings.xml";
    let at = bytes.windows(name.len()).rposition(|bytes| bytes == name).unwrap() - 22;
    for (declared, words) in [(3_u32 << 30, "unpacks to more than 2 GB"), (10, "larger than its declared")] {
        bytes[at..at + 4].copy_from_slice(&declared.to_le_bytes());
        batch(&project, "t.xlsx", &bytes).exits(2).says(words);
    }
}

#[test]
fn text_never_becomes_a_formula() {
    let project = Project::of(ORDERS).file("t.csv", "order_id,count,note\n@a,-1,=1+1\n007,1234567890123456789,x;=2\n");
    project.sh("batch w.yaml --items t.csv --id b --out out.csv").exits(0);
    let lines = [
        r#""index","order_id","count","note","status","output.note","error""#,
        r#"0,"'@a",-1,"'=1+1","succeeded","'=1+1","""#,
        r#"1,007,1234567890123456789,"x;=2","succeeded","x;=2","""#,
    ];
    assert_eq!(project.read("out.csv").unwrap().lines().collect::<Vec<_>>(), lines);
    project.sh("replay b --out out.xlsx").exits(0);
    let mut book: Xlsx<_> = calamine::open_workbook(project.path("out.xlsx")).unwrap();
    assert!(book.worksheet_formula("Sheet1").unwrap().is_empty());
    let (cells, text) = (book.worksheet_range("Sheet1").unwrap(), |text: &str| Data::String(text.to_owned()));
    assert_eq!(cells[1][2..4], [Data::Float(-1.0), text("=1+1")]);
    assert_eq!(cells[2][1..3], [text("007"), text("1234567890123456789")]);
}

#[test]
fn results_never_go_over_the_table() {
    let table = "order_id,count\n1,1\n";
    let project = Project::of(ORDERS).file("t.csv", table).file("sub/x", "");
    for (out, cause) in [("sub/../t.csv", "table of rows"), ("gone/o.csv", "its folder"), ("o.doc", "must end in")] {
        project.sh(&format!("batch w.yaml --items t.csv --out {out}")).exits(2).says(cause);
    }
    project.sh("batch w.yaml --items t.csv --id b").exits(0);
    project.sh("replay b --out t.csv").exits(2).says("table of rows");
    assert_eq!(project.read("t.csv").unwrap(), table);
}

#[test]
fn columns_that_fill_no_input_reach_the_file_of_results() {
    let project = Project::of(ORDERS).file("t.csv", "Ref,order_id,status,count,Ref\n07,a,=1,1,-5\n08,b,,many,\n");
    project.sh("batch w.yaml --items t.csv --id b --out out.csv").exits(1);
    let out = project.read("out.csv").unwrap().replace('"', "");
    let starts =
        ["index,Ref,other.status,Ref (5),order_id,count,status,", "0,07,'=1,-5,a,1,succeeded", "1,08,,,b,many,failed"];
    assert!(out.lines().count() == 3 && out.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{out}");
    project.sh("replay b --out out.jsonl").exits(1);
    assert!(project.read("out.jsonl").unwrap().contains(r#""other":{"Ref":"07","status":"=1","Ref (5)":-5}"#));
}

#[test]
fn quotes_as_people_type_them_are_kept_or_named() {
    let project = Project::of(ORDERS);
    let read = [
        ("order_id,count,note\n1,1,\"Hi\" he said\n", "\"Hi\" he said"),
        ("order_id\tcount\tnote\n1\t1\t\"Hi, you\", \"he\" said\n", "\"Hi, you\", \"he\" said"),
        ("order_id,count,note\n1,\"1\" ,\"a \"\"b\"\"\" \n", "a \"b\""),
        ("order_id, count, \"note\"\n1, 1, \"x, y\"\n", "x, y"),
        ("order_id, note, count,\n1,   \"x,\ny\" , 1,\n", "x,\ny"),
    ];
    for (table, note) in read {
        assert_eq!(batch(&project, "t.csv", table).exits(0).json()["input"]["note"], note, "{table}");
    }
    batch(&project, "t.csv", "count,order_id,note\n1,\"a,\"b\"\n").exits(1).says("line 2: a cell starts with a quote");
}

#[test]
fn cells_under_no_name_are_kept() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["order_id", "", "count"]).unwrap().write_row(1, 0, ["a", "x", "1", "y"]).unwrap();
    let project = Project::of(ORDERS).file("t.csv", "order_id,,count,\na,x,1,y\n");
    project.write("t.xlsx", book.save_to_buffer().unwrap());
    for table in ["t.csv", "t.xlsx"] {
        project.sh(&format!("batch w.yaml --items {table} --out o.jsonl")).exits(0).says("column 2 has no name");
        assert!(project.read("o.jsonl").unwrap().contains(r#""other":{"column 2":"x","column 4":"y"}"#));
    }
}

#[test]
fn a_row_of_data_does_not_pass_for_the_header_in_silence() {
    let project = Project::of("inputs: {word: string, note: string?}\nnodes: {a: {text: hi}}");
    let done = batch(&project, "t.csv", "word,kind\ncat,noun\nword,note\ndog,noun\n").exits(0);
    assert_eq!(column(&done.says("`word, note` names more inputs"), "/input/word"), json!(["cat", "word", "dog"]));
    batch(&project, "t.csv", "term\ncat\nword\ndog\n").exits(0).says("the rows above it are skipped, from `term`");
}

#[test]
fn a_row_of_totals_is_skipped_only_if_it_adds_up_and_never_in_silence() {
    let project = Project::of("inputs: {name: string}\nnodes: {a: {text: hi}}");
    let skipped = [
        "name,price\na,1200\nb,0.5\nTotal,\"$1,200.50\"\n",
        "name;price;day\na;1.200;1 May\nb;0,5;2 May\nGesamt:;1.200,50 €;-\n",
        "id,name,price\n1,a,2\n,Subtotal,2\n2,b,3\n,Subtotal (b),3\nGRAND TOTAL,,5\n",
    ];
    for table in skipped {
        let done = batch(&project, "t.csv", table).exits(0).says("is skipped, as `");
        assert_eq!(column(&done, "/input/name"), json!(["a", "b"]), "{table}");
    }
    for last in ["Total,7", "Total,", ",5"] {
        let done = batch(&project, "t.csv", format!("name,price\na,2\nb,3\n{last}")).exits(0);
        assert_eq!(done.says("line 4 looks like a row of totals").stdout.lines().count(), 3);
    }
    let done = batch(&project, "t.csv", "name,price,land\na,2,UK\nTotal,2,France\nTotally,4,\n").exits(0);
    assert!(done.stdout.lines().count() == 3 && !done.stderr.contains("warning"), "{done:?}");

    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_column(0, 0, ["name", "a", "b", "合计"]).unwrap().write(0, 1, "price").unwrap();
    sheet.write_column(1, 1, [0.1, 0.2, 0.3]).unwrap();
    let done = batch(&project, "t.xlsx", book.save_to_buffer().unwrap()).exits(0).says("row 4 of `Sheet1` is skipped");
    assert_eq!(column(&done, "/input/name"), json!(["a", "b"]));
}
