// A Clang plugin that limits clang-tidy to our own declarations.
//
// The first check that asks for a node's parent makes Clang map the parents of
// the whole translation unit, and so read all of the precompiled header. That
// takes most of clang-tidy's time, and nothing is reported from there.

#include <memory>
#include <string>
#include <vector>

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace {

class ScopeLimiter final : public clang::ASTConsumer {
  void HandleTranslationUnit(clang::ASTContext& context) override {
    const clang::SourceManager& sources = context.getSourceManager();
    std::vector<clang::Decl*> ours;
    for (clang::Decl* one : context.getTranslationUnitDecl()->noload_decls()) {
      if (!one->isFromASTFile() && one->getLocation().isValid() &&
          !sources.isInSystemHeader(one->getLocation())) {
        ours.push_back(one);
      }
    }
    context.setTraversalScope(ours);
  }
};

class Plugin final : public clang::PluginASTAction {
  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const clang::CompilerInstance&,
                 const std::vector<std::string>&) override {
    return true;
  }
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(
      clang::CompilerInstance&, llvm::StringRef) override {
    return std::make_unique<ScopeLimiter>();
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): Clang wants it so.
const clang::FrontendPluginRegistry::Add<Plugin> kRegistration(
    "own-declarations", "limits clang-tidy to our own declarations");

}  // namespace
