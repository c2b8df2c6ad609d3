#include "render/bundle.hpp"

namespace jobfit {
namespace {

constexpr unsigned char kPageTemplate[] = {
#embed "page.html"
};

constexpr char kContentSecurityPolicy[] = {
#embed "content-security-policy.txt"
};

}  // namespace

std::string_view get_page_template() {
  return {reinterpret_cast<const char*>(kPageTemplate), sizeof kPageTemplate};
}

std::string_view get_content_security_policy() {
  return {kContentSecurityPolicy, sizeof kContentSecurityPolicy};
}

}  // namespace jobfit
