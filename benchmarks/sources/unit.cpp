// A template for string.Template: each unit has its own number.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

struct Record {
  std::string name;
  std::vector<int> scores;
};

struct Index$unit {
  std::map<std::string, std::shared_ptr<Record>> by_name;
  std::unordered_map<int, std::string> by_score;
};

std::string summary$unit(const std::vector<Record> &records, std::function<bool(int)> counts) {
  Index$unit index;
  std::vector<int> scores;
  for (const Record &record : records) {
    index.by_name[record.name] = std::make_shared<Record>(record);
    for (int score : record.scores)
      if (counts(score + $unit)) {
        scores.push_back(score);
        index.by_score[score] = record.name;
      }
  }
  std::sort(scores.begin(), scores.end());
  std::ostringstream text;
  for (int score : scores)
    text << index.by_score[score] << ' ' << index.by_name.size() << '\n';
  return text.str();
}
