/* Exports what a JVM does before it has filled in its tables, which has the unwinders loaded. */
#include "../../record/programs/spin.h"

long gHotSpotVMStructs, gHotSpotVMStructEntryArrayStride, gHotSpotVMStructEntryTypeNameOffset,
    gHotSpotVMStructEntryFieldNameOffset, gHotSpotVMStructEntryIsStaticOffset,
    gHotSpotVMStructEntryOffsetOffset, gHotSpotVMStructEntryAddressOffset, gHotSpotVMTypes,
    gHotSpotVMTypeEntryArrayStride, gHotSpotVMTypeEntryTypeNameOffset, gHotSpotVMTypeEntrySizeOffset;

KEEP void start_up(void) { spin(2); }

int main(void) {
    start_up();
    return 0;
}
