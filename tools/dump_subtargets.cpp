// Prints what one LLVM knows of a target's features and CPUs, for target_tables.py.
// Build it with -fno-access-control: older LLVMs keep these tables private.
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/TargetParser/AArch64TargetParser.h"
#endif
#include <cstdio>

using namespace llvm;

static void printLine(const MCSubtargetInfo &Info, const char *Kind, const char *Name,
                      const FeatureBitArray &Implies) {
  std::printf("%s %s", Kind, Name);
  for (const SubtargetFeatureKV &Feature : Info.ProcFeatures)
    if (Implies.getAsBitset().test(Feature.Value))
      std::printf(" %s", Feature.Key);
  std::puts("");
}

int main(int, char **Arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  std::string Error, Triple = Arguments[1];
  const Target *Found = TargetRegistry::lookupTarget(Triple, Error);
  const MCSubtargetInfo &Info = *Found->createMCSubtargetInfo(Triple, "", "");
  for (const SubtargetFeatureKV &Feature : Info.ProcFeatures)
    printLine(Info, "feature", Feature.Key, Feature.Implies);
  for (const SubtargetSubTypeKV &CPU : Info.ProcDesc) {
    printLine(Info, "cpu", CPU.Key, CPU.Implies);
    printLine(Info, "tune", CPU.Key, CPU.TuneImplies);
#if LLVM_VERSION_MAJOR >= 22
    for (const AArch64::Alias &Alias : AArch64::CpuAliases)
      if (Alias.Name == CPU.Key) {
        printLine(Info, "cpu", Alias.AltName.data(), CPU.Implies);
        printLine(Info, "tune", Alias.AltName.data(), CPU.TuneImplies);
      }
#endif
  }
}
