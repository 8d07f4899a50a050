#include "compiler/inspect/page.h"

#include "compiler/base/text.h"
#include "compiler/inspect/drawing.h"
#include "compiler/inspect/formatting.h"
#include "compiler/inspect/outline.h"
#include "compiler/inspect/text.h"

namespace ingot::inspect {
namespace {

constexpr std::string_view kHead =
#include "compiler/inspect/page_head.quoted.inc"
    ;

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_markup =
        std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += is_markup ? Cat("&#", int{c}, ";") : std::string(1, c);
  }
  return escaped;
}

std::string Text(std::string_view text) { return Escape(Printable(text)); }

// The script shows an element while one of these modules is chosen.
std::string ShownFor(const std::set<int>& modules) {
  std::string numbers;
  for (const int module : modules) numbers += Cat(" ", module);
  return Cat(" data-for=\"", numbers, " \"");
}

class PageWriter {
 public:
  PageWriter(const Summary& summary, Device device, const Profile* profile)
      : summary_(summary),
        model_(*summary.model),
        device_(summary.analysis->on(device)),
        profile_(profile) {
    if (profile != nullptr) seconds_ = ModuleSeconds(model_, *profile);
  }

  std::string Write() const {
    return Cat(kHead, "<title>", Text(model_.Title(kRoot)),
               "</title>\n<body>\n<nav>", Tree(), "</nav>\n<main>\n", Titles(),
               "<div class=\"columns\"><div>", Figures(), "</div><div>",
               Calls(),
               "</div></div>\n<details><summary>The program</summary><pre>",
               Escape(SummaryText(summary_)), "</pre></details>\n", Sources(),
               "</main>\n</body>\n</html>\n");
  }

 private:
  std::string Link(int module, const std::string& text) const {
    return Cat("<a href=\"#m", module, "\">", Text(text), "</a>");
  }

  std::string TreeRow(int module) const {
    const Module& named = model_.modules[module];
    std::string row =
        Link(module, module == kRoot ? named.class_name
                                     : model_.NameWithin(module, named.parent));
    if (module != kRoot) row += Cat(" <i>", Text(named.class_name), "</i>");
    if (profile_ == nullptr || seconds_[module] == 0) return row;
    return Cat(row, "<span class=\"time\" style=\"--share:",
               FormatPercent(seconds_[module], seconds_[kRoot]), "\">",
               FormatSeconds(seconds_[module]), "</span>");
  }

  std::string Tree() const {
    std::string html;
    int open = 0;
    for (const auto& [module, depth] : TreeOrder(model_)) {
      for (; open > depth; --open) html += "</details>";
      const std::string row =
          Cat(" class=\"row\" id=\"row", module, "\" data-name=\"",
              Text(model_.modules[module].name), "\">", TreeRow(module));
      if (model_.modules[module].children.empty()) {
        html += Cat("<div", row, "</div>\n");
        continue;
      }
      html += Cat("<details", depth < 2 ? " open" : "", "><summary", row,
                  "</summary>\n");
      ++open;
    }
    for (; open > 0; --open) html += "</details>";
    return html;
  }

  std::string Titles() const {
    const std::vector<int64_t> counts = ParameterCounts(summary_);
    std::string html;
    for (int module = 0; module < std::ssize(counts); ++module) {
      html += Cat("<header", ShownFor({module}), "><h1>",
                  Text(model_.Title(module)), "</h1>",
                  Text(model_.modules[module].class_name), ", ", counts[module],
                  " parameters");
      if (profile_ != nullptr) {
        html += Cat(", ", FormatSeconds(seconds_[module]), " (",
                    FormatPercent(seconds_[module], seconds_[kRoot]), ")",
                    summary_.dims.empty() ? "" : " at ",
                    Text(ToString(summary_.dims)), " on ", profile_->device);
      }
      html += "</header>\n";
    }
    return html;
  }

  std::string Figures() const {
    const Outline outline = MakeOutline(model_, Form::kByModule);
    const std::vector<std::string> pictures = DrawFunctions(model_, outline);
    std::vector<std::string> captions(pictures.size());
    for (const graph::Entry& entry : model_.graph.entries) {
      for (const graph::Variant& variant : entry.variants) {
        captions[outline.entry_functions.at(variant.function)] =
            Cat("<h2>", Text(variant.signature), "</h2>");
      }
    }
    std::string html;
    for (size_t i = 0; i < pictures.size(); ++i) {
      html += Cat("<figure", ShownFor(outline.users[i]), ">", captions[i],
                  pictures[i].empty()
                      ? "This graph is too large to draw. <code>ingot inspect "
                        "--graph modules</code> prints it."
                      : pictures[i],
                  "</figure>\n");
    }
    return html;
  }

  std::string Calls() const {
    const std::vector<format::Entry>& entries =
        summary_.file.description().entries;
    std::string html;
    for (size_t i = 0; i < entries.size(); ++i) {
      for (size_t j = 0; j < entries[i].variants.size(); ++j) {
        const Call& call = device_.calls[i][j];
        if (profile_ != nullptr && profile_->call != &call) continue;
        html += Cat("<h2>Kernels of ", Text(entries[i].variants[j].signature),
                    "</h2><table><tr><th>Kernel<th>Modules<th>Lines",
                    profile_ == nullptr ? "" : "<th>Time", "</tr>\n");
        for (size_t k = 0; k < call.steps.size(); ++k) html += StepRow(call, k);
        html += "</table>\n";
      }
    }
    return html;
  }

  std::string StepRow(const Call& call, size_t number) const {
    const Step& step = call.steps[number];
    std::set<int> ancestors = {kRoot};
    std::vector<std::string> modules;
    for (int module : step.modules) {
      modules.push_back(Link(module, model_.Title(module)));
      while (ancestors.insert(module).second) {
        module = model_.modules[module].parent;
      }
    }
    std::vector<std::string> kernels;
    for (const int kernel : step.kernels) {
      kernels.push_back(Cat("<a href=\"#k", kernel, "\">",
                            Text(KernelName(device_.kernels, kernel)), "</a>"));
    }
    std::string row =
        Cat("<tr", ShownFor(ancestors), "><td>",
            kernels.empty() ? Text(step.name) : Join(kernels, " + "), "<td>",
            Join(modules), "<td>", Text(Join(PlacesOf(model_, step))));
    if (profile_ != nullptr) {
      row += "<td class=\"number\">" +
             FormatSeconds(profile_->steps[number].seconds);
    }
    return row + "</tr>\n";
  }

  std::string Sources() const {
    std::string html = "<details><summary>Kernel sources</summary>\n";
    for (size_t i = 0; i < device_.kernels.size(); ++i) {
      html += Cat("<details><summary>", Text(KernelName(device_.kernels, i)),
                  "</summary><pre id=\"k", i, "\">",
                  Escape(device_.kernels[i].source), "</pre></details>\n");
    }
    return html + "</details>\n";
  }

  const Summary& summary_;
  const Model& model_;
  const DeviceAnalysis& device_;
  const Profile* profile_;
  std::vector<double> seconds_;  // By module, if there is a profile.
};

}  // namespace

std::string Page(const Summary& summary, Device device,
                 const Profile* profile) {
  return PageWriter(summary, device, profile).Write();
}

}  // namespace ingot::inspect
