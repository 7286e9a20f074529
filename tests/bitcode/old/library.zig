// Zig has a bitcode writer of its own.
const Pair = struct { low: u32, high: u32 };
const primes = [_]u32{ 2, 3, 5, 7 };

fn split(value: u64) Pair {
    return .{ .low = @truncate(value), .high = @truncate(value >> 32) };
}

export fn weigh(bytes: [*]const u8, count: usize, seed: u64) u32 {
    var total = split(seed).low;
    for (bytes[0..count], 0..) |byte, index| total +%= byte *% primes[index % 4];
    return total;
}
