use super::Bench;

#[test]
fn no_setting_lets_a_number_ask_for_more_than_four_gibibytes() {
    let mut bench = Bench::new(1);
    assert_eq!(bench.say("CONFIG SET proto-max-bulk-len 9223372036854775807"), "+OK\r\n");
    bench.say("SADD set member");
    for command in [
        "SETRANGE key 2305843009213693952 x",
        "SETBIT key 2305843009213693952 1",
        "BITFIELD key SET u8 2305843009213693952 1",
        "SRANDMEMBER set -1000000000000",
    ] {
        assert!(bench.say(command).is_error(), "{command}");
    }
    assert_eq!(bench.say("EXISTS key"), ":0\r\n");
}
