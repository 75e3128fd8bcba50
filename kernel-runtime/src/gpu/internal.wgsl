// The runtime's own dispatches.

@group(0) @binding(0) var<storage> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;

// Copies as many words as the shorter binding has, with the ends of the two aligned. A binding's start must be
// aligned and its end need not be, so this reaches a slice at any word offset.
@compute @workgroup_size(64)
fn copy_suffix(@builtin(global_invocation_id) id: vec3u) {
    let source_length = arrayLength(&source);
    let destination_length = arrayLength(&destination);
    let word_count = min(source_length, destination_length);
    if id.x < word_count {
        destination[destination_length - word_count + id.x] = source[source_length - word_count + id.x];
    }
}

// Fills a pass that exists only for its timestamps.
@compute @workgroup_size(1)
fn do_nothing() {}
