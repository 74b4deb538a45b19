/** Reads the msgpack payloads in which vLLM and SGLang report changes to their KV caches. */
@NullMarked
package io.epp.kvevents.wire;

import org.jspecify.annotations.NullMarked;
