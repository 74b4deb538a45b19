package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SteeringFieldsTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'a':1.0, 'routed_dp_rank':1, 'priority':2} | {'a':1.0, 'priority':2}
            {'data_parallel_ran\\u006b':0,'bootstrap_host':['x'],'disagg_prefill_dp_rank':1} | {}
            {'ec_transfer_params':{'hash':{'peer_host':'x'}},'a':1} | {'a':1}
            {'kv_transfer_params':{'remote_host':'x'},'kv_router_hint':{},'encoder_urls':['x']} | {}
            {'kv_transfer_params':{'disagg_spec':{'receiver_host':'x'}}} | {}
            {'kv_transfer_params':{'a':[[[[[1]]]]]}} | {}
            {'kv_transfer_params':{'lmcache.tag.user':'x'},'routed_dp_rank':1} | {'kv_transfer_params':{'lmcache.tag.user':'x'}}
            {'sampling_params':{'n':1,'extra_args':{'ec_transfer_params':{'h':{'peer_host':'x'}}}}} | {'sampling_params':{'n':1,'extra_args':{}}}
            {'vllm_xargs':{'a':1,'kv_transfer_params':{'remote_host':'x'}}} | {'vllm_xargs':{'a':1}}
            """)
    void areRemovedAndAllElseStays(String body, String expected) {
        ParsedBody parsed = Bodies.read(Api.COMPLETIONS, body);

        assertThat(SteeringFields.NAMING_HOST_OR_RANK.areIn(parsed.fields())).isTrue();
        assertThat(parsed.without(SteeringFields.NAMING_HOST_OR_RANK).bytes().toByteArray())
                .asString()
                .isEqualTo(expected.replace('\'', '"'));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1000, Outline.MAX_SLOTS / 2})
    void whatRemainsCanBeReadAndEditedWithoutAnotherParse(int members) {
        String filler = "'a':0,".repeat(members);
        String prompts = "'prompt':[ '" + "],".repeat(200) + "' ,\n['" + "x".repeat(300) + "'] ] ,";
        ParsedBody parsed = Bodies.read(Api.COMPLETIONS, " {'routed_dp_rank':1," + filler + prompts + "'model': 'm'}");

        ParsedBody rest = parsed.without(SteeringFields.ALL);

        assertThat(SteeringFields.ALL.areIn(rest.fields())).isFalse();
        assertThat(SplitGuard.batchSize(parsed.fields(), Api.COMPLETIONS)).isEqualTo(2);
        assertThat(SplitGuard.batchSize(rest.fields(), Api.COMPLETIONS)).isEqualTo(2);
        assertThat(rest.withModel("other"))
                .isEqualTo(ByteString.copyFrom(Bodies.json(" {" + filler + prompts + "'model': 'other'}")));
    }

    @Test
    void nullsTextAndTagsSteerNothing() {
        Fields body = Bodies.read(
                        Api.COMPLETIONS,
                        "{'prompt':'bootstrap_host','routed_dp_rank':null,'metadata':{'routed_dp_rank':1},'kv_transfer_params':{'lmcache.tag.peer_group':1,'remote_host':null}}")
                .fields();

        assertThat(SteeringFields.NAMING_HOST_OR_RANK.areIn(body)).isFalse();
        assertThat(SteeringFields.ALL.areIn(body)).isTrue();
    }
}
