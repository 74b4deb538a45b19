package io.epp.server.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import org.jspecify.annotations.Nullable;

/**
 * An item of a debug route or of the doctor's report, with its pool as a further key.
 *
 * @param pool left out by a picker of one pool, and for what concerns all pools
 */
public record InPool<T>(
        @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable String pool,
        @JsonUnwrapped T item) {}
