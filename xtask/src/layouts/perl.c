// What is the same in all versions is only checked.
#include <EXTERN.h>
#include <perl.h>

#define FIELD(name, structure, field) printf(#name ": %zu,\n", offsetof(structure, field))
#define SAME(a, b) _Static_assert((a) == (b), "flame-runtimes/src/perl takes this to be the same in all versions")

SAME(offsetof(SV, sv_any), 0);
SAME(offsetof(SV, sv_flags), 12);
SAME(offsetof(HEK, hek_len), 4);
SAME(offsetof(HEK, hek_key), 8);
SAME(offsetof(XPVGV, xiv_u.xivu_namehek), 32);
SAME(offsetof(XPVGV, xnv_u.xgv_stash), 40);
SAME(offsetof(XPVCV, xcv_stash), 32);
SAME(offsetof(XPVCV, xcv_start_u), 40);
SAME(offsetof(XPVCV, xcv_gv_u), 56);
SAME(offsetof(XPVCV, xcv_file), 64);
SAME(offsetof(XPVCV, xcv_flags), 92);
SAME(offsetof(PERL_SI, si_cxstack), 8);
SAME(offsetof(PERL_SI, si_prev), 16);
SAME(offsetof(PERL_SI, si_cxsubix), 40);
SAME(offsetof(PERL_SI, si_type), 44);
SAME(offsetof(PERL_CONTEXT, cx_type), 0);
SAME(offsetof(PERL_CONTEXT, blk_eval.retop), offsetof(PERL_CONTEXT, blk_sub.retop));
SAME(offsetof(PERL_CONTEXT, blk_format.retop), offsetof(PERL_CONTEXT, blk_sub.retop));
SAME(offsetof(PERL_CONTEXT, blk_eval.old_cxsubix), offsetof(PERL_CONTEXT, blk_sub.old_cxsubix));
SAME(offsetof(PERL_CONTEXT, blk_format.old_cxsubix), offsetof(PERL_CONTEXT, blk_sub.old_cxsubix));
SAME(offsetof(PERL_CONTEXT, blk_format.cv), offsetof(PERL_CONTEXT, blk_sub.cv));
SAME(CXt_SUB, 9);
SAME(CXt_FORMAT, 10);
SAME(CXt_EVAL, 11);
SAME(CXp_SUB_RE_FAKE, 0x80);
SAME(CXp_EVALBLOCK | CXp_TRY, 0xc0);
SAME(PERLSI_SORT, 3);
SAME(SVt_PVCV, 13);
SAME(SVt_PVFM, 14);
SAME(CVf_NAMED, 0x8000);

int main(void) {
    printf("%d\n", PERL_VERSION);
    FIELD(interpreter_statement, struct interpreter, Icurcop);
    FIELD(interpreter_stack, struct interpreter, Icurstackinfo);
    printf("context_bytes: %zu,\n", sizeof(PERL_CONTEXT));
    FIELD(context_statement, PERL_CONTEXT, blk_oldcop);
    FIELD(context_return, PERL_CONTEXT, blk_sub.retop);
    FIELD(context_outer, PERL_CONTEXT, blk_sub.old_cxsubix);
    FIELD(context_sub, PERL_CONTEXT, blk_sub.cv);
    FIELD(context_required, PERL_CONTEXT, blk_eval.old_namesv);
    FIELD(statement_line, COP, cop_line);
    FIELD(statement_file, COP, cop_file);
    FIELD(stash_name, struct xpvhv_with_aux, xhv_aux.xhv_name_u);
    FIELD(stash_name_count, struct xpvhv_with_aux, xhv_aux.xhv_name_count);
}
