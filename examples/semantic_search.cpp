// Semantic search: prints the paragraphs, among a folder's text files, whose meaning is closest to a query's.
//     hf download sentence-transformers/all-MiniLM-L6-v2
//     example_semantic_search sentence-transformers/all-MiniLM-L6-v2 docs "How do I go on after a crash?"
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <maskattn/model.hpp>
#include <numeric>

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: semantic_search MODEL FOLDER QUERY...");
  const maskattn::AnyModel model = maskattn::load_model(argv[1]);

  // A blank line ends a paragraph.
  std::vector<std::string> paragraphs;
  std::vector<std::string> places;
  for (const auto& file : std::filesystem::recursive_directory_iterator(argv[2])) {
    if (file.path().extension() != ".txt" && file.path().extension() != ".md") continue;
    std::ifstream in(file.path());
    bool in_paragraph = false;
    std::string line;
    for (int number = 1; std::getline(in, line); ++number) {
      const bool has_text = line.find_first_not_of(" \t\r") != std::string::npos;
      if (has_text && !in_paragraph) {
        paragraphs.emplace_back();
        places.push_back(file.path().string() + ':' + std::to_string(number));
      }
      if (has_text) paragraphs.back() += line + '\n';
      in_paragraph = has_text;
    }
  }

  // One call embeds them all, on every core. A long paragraph is read in windows, so none of it is lost.
  const std::vector<std::vector<float>> vectors = model.embed(paragraphs);

  for (int i = 3; i < argc; ++i) {
    const std::vector<float> query = model.embed(argv[i]);
    std::vector<std::pair<double, std::size_t>> ranked;
    for (const std::vector<float>& vector : vectors) {
      const double cosine = dot(query, vector) / std::sqrt(dot(query, query) * dot(vector, vector));
      ranked.emplace_back(cosine, ranked.size());
    }
    std::ranges::sort(ranked, std::greater());
    ranked.resize(std::min<std::size_t>(3, ranked.size()));
    for (const auto& [cosine, at] : ranked) std::cout << cosine << "  " << places[at] << '\n' << paragraphs[at] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
